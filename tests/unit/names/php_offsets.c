/* Holds what sysprof takes to be the same in every PHP to one PHP's headers, and prints the rest. */
#include <php.h>
#include <zend_generators.h>

#include "runtime/php/objects.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define SAME_PLACE(type, member, their_type, their_member)                                                   \
	SAME(offsetof(type, member), offsetof(their_type, their_member));                                    \
	SAME(sizeof(((type *)0)->member), sizeof(((their_type *)0)->their_member))

SAME_PLACE(struct php_frame, op, zend_execute_data, opline);
SAME_PLACE(struct php_frame, return_value, zend_execute_data, return_value);
SAME_PLACE(struct php_frame, function, zend_execute_data, func);
SAME_PLACE(struct php_frame, this, zend_execute_data, This.value);
SAME_PLACE(struct php_frame, call_info, zend_execute_data, This.u1.type_info);
SAME_PLACE(struct php_frame, previous, zend_execute_data, prev_execute_data);
SAME_PLACE(union php_function, type, zend_function, type);
SAME_PLACE(union php_function, flags, zend_function, common.fn_flags);
SAME_PLACE(union php_function, name, zend_function, common.function_name);
SAME_PLACE(union php_function, class, zend_function, common.scope);
SAME_PLACE(struct php_op, result, zend_op, result.var);
SAME_PLACE(struct php_op, extended_value, zend_op, extended_value);
SAME_PLACE(struct php_op, line, zend_op, lineno);
SAME_PLACE(struct php_op, opcode, zend_op, opcode);
SAME_PLACE(struct php_string, type_info, zend_string, gc.u.type_info);
SAME_PLACE(struct php_string, hash, zend_string, h);
SAME_PLACE(struct php_string, length, zend_string, len);
SAME(sizeof(struct php_op), sizeof(zend_op));
SAME(sizeof(struct php_string), offsetof(zend_string, val));
SAME(offsetof(zend_op_array, filename) + 8, offsetof(zend_op_array, line_start));
SAME(PHP_VALUE_TYPE, offsetof(zval, u1.v.type));
SAME(PHP_CLASS_NAME, offsetof(zend_class_entry, name));
SAME(PHP_GENERATOR_FRAME, offsetof(zend_generator, execute_data));
SAME(PHP_GENERATOR_VALUES, offsetof(zend_generator, values));
SAME(PHP_GENERATOR_DELEGATE, offsetof(zend_generator, node.parent));
SAME(true, offsetof(zend_generator, execute_fake) < PHP_GENERATOR_BYTES);
SAME(PHP_TYPE_UNDEFINED, IS_UNDEF);
SAME(PHP_TYPE_NULL, IS_NULL);
SAME(PHP_TYPE_OBJECT, IS_OBJECT);
SAME(PHP_TYPE_STRING, IS_STRING);
SAME(PHP_STRING_FLAGS, GC_FLAGS_MASK);
SAME(PHP_STRING_LASTS, IS_STR_INTERNED | IS_STR_PERMANENT);
SAME(PHP_CALL_CODE, ZEND_CALL_CODE);
SAME(PHP_CALL_TOP, ZEND_CALL_TOP);
SAME(PHP_CALL_GENERATOR, ZEND_CALL_GENERATOR);
SAME(PHP_INTERNAL_FUNCTION, ZEND_INTERNAL_FUNCTION);
SAME(PHP_USER_FUNCTION, ZEND_USER_FUNCTION);
SAME(PHP_EVAL_CODE, ZEND_EVAL_CODE);
SAME(PHP_IS_TRAMPOLINE, ZEND_ACC_CALL_VIA_TRAMPOLINE);
SAME(PHP_OP_INCLUDE_OR_EVAL, ZEND_INCLUDE_OR_EVAL);
SAME(PHP_OP_YIELD_FROM, ZEND_YIELD_FROM);
#if PHP_VERSION_ID >= 80400
SAME(PHP_OP_FRAMELESS_CALL, ZEND_FRAMELESS_ICALL_0);
SAME(PHP_OP_FRAMELESS_CALL + PHP_FRAMELESS_OPCODES - 1, ZEND_FRAMELESS_ICALL_3);
#endif

int main(void)
{
	printf("%zu %zu %zu %zu", offsetof(zend_executor_globals, current_execute_data),
	       offsetof(zend_op_array, last), offsetof(zend_op_array, opcodes),
	       offsetof(zend_op_array, filename));
	return 0;
}
