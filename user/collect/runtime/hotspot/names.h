/* Turns the JVM's names for classes and types into Java's. Each result is to be freed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Converts a symbol to UTF-8. The JVM writes a character above U+FFFF as two three-byte surrogates. */
char *java_text(const char *bytes, size_t length);

/* "java/util/Map$Entry" as "java.util.Map$Entry". A hidden class loses what differs between runs. */
char *java_class_name(const char *internal);

/* "(I[Ljava/lang/String;)V" as "(int, java.lang.String[])". */
char *java_parameters(const char *descriptor);

/* A class's source @file, in the folder of its package. */
char *java_source_path(const char *internal, const char *file);

/*
 * Whether @text, from a perf map or a jitdump, names this method of the class @internal. It may be spelled as
 * by jcmd, "int a.B.c(long)", or as by a JVMTI agent, "La/B;c(J)I" or "a.B::c". Only jcmd's parameters are
 * compared.
 */
bool java_text_names_method(const char *text, const char *internal, const char *method,
			    const char *parameters);
