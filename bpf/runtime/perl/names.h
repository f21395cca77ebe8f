/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The part of Perl's decoder that finds what a sub is called, and tells it from all others. */
#pragma once

#include "runtime/common/walk.h"
#include "runtime/perl/protocol.h"

#define CACHED_PACKAGES 8
/* A file's GV has "_<" before the path. */
#define FILE_GLOB_PREFIX 2

/* A HEK, and its head, which holds a hash of its text. */
struct perl_name {
	uint64_t address, head;
};

struct perl_sub {
	uint64_t cv;
	uint64_t kind, hash;
	struct perl_name name, package;
	struct perl_cv_body body;
};

/* It follows struct walk. Nothing in it outlasts a walk, since any address may be reused by the next. */
struct perl_names {
	struct walk walk;
	/* The sub that was read last. */
	struct perl_sub sub;
	struct cached_package {
		uint64_t stash;
		struct perl_name name;
	} packages[CACHED_PACKAGES];
	/* What hash_text() has found. */
	uint64_t text_hash;
};

static __always_inline const struct perl_layout *layout_of(const struct walk *walk)
{
	return WALKER_LAYOUT(walk);
}

static __always_inline void forget_names(struct perl_names *names)
{
	names->sub.cv = 0;
	for (int i = 0; i < CACHED_PACKAGES; i++)
		names->packages[i].stash = 0;
}

/* The body of a value whose flags under @mask are @flags; or 0. */
static __always_inline uint64_t body_of(uint64_t address, uint32_t mask, uint32_t flags)
{
	struct perl_sv head;

	return walker_read(&head, address, sizeof(head)) && (head.flags & mask) == flags ? head.any : 0;
}

/* Returns the size of a string with its zero, and sets text_hash. It returns 0 for one that is too long. */
SUBPROGRAM int hash_text(uint64_t address)
{
	struct perl_names *names = (void *)this_walk();

	if (!names)
		return 0;

	uint8_t *scratch = names->walk.scratch;
	uint64_t size = SCRATCH_BYTES, hash = 0;

	/* The next page may not be there. */
	if (!walker_read(scratch, address, SCRATCH_BYTES)) {
		size = STACK_PAGE_BYTES - address % STACK_PAGE_BYTES;
		if (!read_bytes(scratch, address, size, SCRATCH_BYTES))
			return 0;
	}
	for (uint64_t at = 0; at < SCRATCH_BYTES; at += 8) {
		uint64_t word = *(uint64_t *)&scratch[at];
		/* The lowest bit of this is the top bit of the first byte that is zero. */
		uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080;

		if (zeros) {
			uint64_t own = zeros ^ (zeros - 1);
			uint64_t end = at + ((own & 0x0101010101010101) * 0x0101010101010101 >> 56);

			names->text_hash = mix(hash, word & own);
			return end <= size ? end : 0;
		}
		hash = mix(hash, word);
	}
	return 0;
}

/* Sets the sub's package to the name of @stash, or to zeros if it has none. */
SUBPROGRAM int read_package(uint64_t stash)
{
	struct perl_names *names = (void *)this_walk();

	if (!names)
		return 0;

	struct cached_package *cached = &names->packages[slot_of(stash, 3) & (CACHED_PACKAGES - 1)];

	if (!stash || cached->stash != stash) {
		uint64_t address =
			body_of(stash, PERL_SV_TYPE_MASK | PERL_HV_HAS_AUX, PERL_SV_HV | PERL_HV_HAS_AUX);
		struct perl_stash_body body;

		*cached = (struct cached_package){ .stash = stash };
		if (address && walker_read(&body, address, sizeof(body)))
			cached->name.address = body.name_count ? read_pointer(body.name) : body.name;
		if (cached->name.address)
			cached->name.head = read_pointer(cached->name.address);
	}
	names->sub.package = cached->name;
	return 0;
}

/* Finds the name and package of the sub whose body has been read. */
static __always_inline bool read_sub_name(struct perl_names *names)
{
	struct perl_sub *sub = &names->sub;
	uint64_t stash = sub->body.stash;

	sub->name.address = sub->body.gv;
	if (!(sub->body.flags & PERL_CV_NAMED)) {
		uint64_t glob = body_of(sub->body.gv, PERL_SV_TYPE_MASK, PERL_SV_GV), words[3];
		bool is_long = layout_of(&names->walk)->glob_stash != PERL_GV_STASH;

		if (!glob || !walker_read(words, glob + PERL_GV_NAME, sizeof(words)))
			return false;
		sub->name.address = words[0];
		stash = is_long ? words[2] : words[1];
	}
	sub->name.head = read_pointer(sub->name.address);
	read_package(sub->body.flags & PERL_CV_LEXICAL ? 0 : stash);
	sub->kind = sub->body.flags & PERL_CV_LEXICAL ? PERL_LEXICAL_SUB
		    : sub->package.address            ? PERL_SUB
						      : PERL_ORPHANED_SUB;
	return sub->name.head && (sub->package.head || !sub->package.address);
}

/*
 * Makes @cv the sub at hand. All closures of one sub share its ops, and so its hash, unless they are renamed.
 * Its padlist's number tells it from earlier subs at those addresses, and each thread counts for itself.
 */
SUBPROGRAM int read_sub(uint64_t cv)
{
	struct perl_names *names = (void *)this_walk();

	if (!names || !cv)
		return false;

	struct perl_sub *sub = &names->sub;
	struct perl_sv head;
	uint32_t number = 0;

	if (cv == sub->cv)
		return true;
	sub->cv = 0;
	if (!walker_read(&head, cv, sizeof(head)) ||
	    (head.flags & PERL_SV_TYPE_MASK) - PERL_SV_CV > PERL_SV_FORMAT - PERL_SV_CV ||
	    !walker_read(&sub->body, head.any, sizeof(sub->body)) || !read_sub_name(names))
		return false;
	if (!(sub->body.flags & PERL_CV_IS_XSUB) &&
	    !walker_read(&number, sub->body.padlist + PERL_PADLIST_ID, sizeof(number)))
		return false;
	sub->hash = mix(mix(names->walk.input.own_tid, sub->body.root), number);
	sub->hash = mix(mix(sub->hash, sub->name.head), sub->package.head);
	sub->cv = cv;
	return true;
}

/* The address of the path that a COP's @file stands for, or 0. */
static __always_inline uint64_t path_of_cop(const struct walk *walk, uint64_t file)
{
	if (layout_of(walk)->has_threads)
		return file;

	uint64_t glob = body_of(file, PERL_SV_TYPE_MASK, PERL_SV_GV);
	uint64_t name = glob ? read_pointer(glob + PERL_GV_NAME) : 0;

	return name ? name + sizeof(struct perl_hek) + FILE_GLOB_PREFIX : 0;
}

static __always_inline uint64_t size_of_name(const struct perl_name *name)
{
	return sizeof(struct perl_hek) + (name->head >> 32) + PERL_HEK_TRAILER_BYTES;
}
