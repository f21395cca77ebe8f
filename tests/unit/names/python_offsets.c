/* Prints the offsets in CPython's own headers, under the names that struct python_layout has for them. */
#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>
#if PY_MINOR_VERSION == 8
#include <internal/pycore_pystate.h>
#else
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION < 11
#include <frameobject.h>
#else
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#define VALUE(name, value) printf(#name " %zu\n", (size_t)(value))
#define FIELD(name, type, field) VALUE(name, offsetof(type, field))

#if PY_MINOR_VERSION < 11
static void print_frames(void)
{
	FIELD(interpreter_threads, PyInterpreterState, tstate_head);
	FIELD(thread_frame, PyThreadState, frame);
	FIELD(frame_previous, PyFrameObject, f_back);
	FIELD(frame_code, PyFrameObject, f_code);
	FIELD(frame_globals, PyFrameObject, f_globals);
	FIELD(frame_generator, PyFrameObject, f_gen);
	FIELD(frame_instruction, PyFrameObject, f_lasti);
#if PY_MINOR_VERSION < 10
	FIELD(frame_stack, PyFrameObject, f_stacktop);
	FIELD(code_lines, PyCodeObject, co_lnotab);
#else
	FIELD(frame_stack, PyFrameObject, f_stackdepth);
	FIELD(code_lines, PyCodeObject, co_linetable);
#endif
	FIELD(code_name, PyCodeObject, co_name);
	FIELD(code_bytecode, PyCodeObject, co_code);
	FIELD(function_code, PyFunctionObject, func_code);
	FIELD(function_closure, PyFunctionObject, func_closure);
	FIELD(function_qualname, PyFunctionObject, func_qualname);
}
#else
static void print_frames(void)
{
	FIELD(interpreter_threads, PyInterpreterState, threads.head);
	FIELD(thread_tid, PyThreadState, native_thread_id);
	FIELD(frame_previous, _PyInterpreterFrame, previous);
#if PY_MINOR_VERSION < 13
	FIELD(thread_frame, PyThreadState, cframe);
	FIELD(cframe_frame, _PyCFrame, current_frame);
	FIELD(cframe_previous, _PyCFrame, previous);
	FIELD(frame_code, _PyInterpreterFrame, f_code);
	FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
	FIELD(thread_frame, PyThreadState, current_frame);
	FIELD(frame_code, _PyInterpreterFrame, f_executable);
	FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
	FIELD(frame_entry, _PyInterpreterFrame, is_entry);
#else
	FIELD(frame_entry, _PyInterpreterFrame, owner);
	VALUE(least_entry, FRAME_OWNED_BY_FRAME_OBJECT + 1);
	VALUE(lacks_versions, offsetof(PyCodeObject, co_linetable) - offsetof(PyCodeObject, co_version) > 72);
#endif
#if PY_MINOR_VERSION >= 15
	FIELD(thread_base_frame, PyThreadState, base_frame);
#endif
	FIELD(code_name, PyCodeObject, co_qualname);
	FIELD(code_lines, PyCodeObject, co_linetable);
	FIELD(code_size, PyCodeObject, co_code_adaptive);
}
#endif

static void print_heap(void)
{
#if PY_MINOR_VERSION < 14 && !defined(Py_GIL_DISABLED)
#if PY_MINOR_VERSION < 12
	FIELD(interpreter_modules, PyInterpreterState, modules);
#else
	FIELD(interpreter_modules, PyInterpreterState, imports.modules);
#endif
#if PY_MINOR_VERSION >= 11
	FIELD(class_keys, PyHeapTypeObject, ht_cached_keys);
#endif
	FIELD(OBJECT_FIRST_FIELD, PyCellObject, ob_ref);
	FIELD(TUPLE_ITEMS, PyTupleObject, ob_item);
	FIELD(TYPE_FLAGS, PyTypeObject, tp_flags);
	FIELD(TYPE_DICT, PyTypeObject, tp_dict);
	FIELD(TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
	FIELD(DICT_USED, PyDictObject, ma_used);
	FIELD(DICT_KEYS, PyDictObject, ma_keys);
	FIELD(DICT_VALUES, PyDictObject, ma_values);
#endif
}

int main(void)
{
	PyASCIIObject string = { .state.kind = 1 };
	uint32_t state;

	memcpy(&state, &string.state, sizeof(state));
	VALUE(string_state_shift, __builtin_ctz(state));
	FIELD(interpreters, _PyRuntimeState, interpreters.head);
	FIELD(interpreter_next, PyInterpreterState, next);
	FIELD(thread_next, PyThreadState, next);
	FIELD(thread_pthread, PyThreadState, thread_id);
	FIELD(code_file, PyCodeObject, co_filename);
	FIELD(code_first_line, PyCodeObject, co_firstlineno);
	FIELD(object_type, PyObject, ob_type);
	FIELD(object_size, PyVarObject, ob_size);
	FIELD(type_name, PyTypeObject, tp_name);
	FIELD(bytes_data, PyBytesObject, ob_sval);
	FIELD(string_length, PyASCIIObject, length);
	FIELD(string_state, PyASCIIObject, state);
	VALUE(string_ascii_data, sizeof(PyASCIIObject));
	VALUE(string_other_data, sizeof(PyCompactUnicodeObject));
	print_frames();
	print_heap();
	return 0;
}
