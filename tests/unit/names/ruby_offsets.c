/*
 * Prints what the header of Ruby's MJIT, given as HEADER, says of the structures that sysprof reads. Only 3.1
 * and 3.2 install such a header.
 */
#ifdef HEADER
#include HEADER

#define SHOW(name, value) __builtin_printf("%s %lu\n", name, (unsigned long)(value))
#define OFFSET(type, member) __builtin_offsetof(struct type, member)
#define INTERNAL(type) ((type) << RUBY_FL_USHIFT | RUBY_T_IMEMO)

int main(void)
{
	SHOW("context.frame", OFFSET(rb_execution_context_struct, cfp));
	SHOW("context.tag", OFFSET(rb_execution_context_struct, tag));
	SHOW("frame.iseq", OFFSET(rb_control_frame_struct, iseq));
	SHOW("frame.environment", OFFSET(rb_control_frame_struct, ep));
	SHOW("frame_size", OFFSET(rb_control_frame_struct, jit_return) + 8);
	SHOW("frame_size", sizeof(rb_control_frame_t));
	SHOW("object.body", OFFSET(rb_iseq_struct, body));
	SHOW("object.definition", OFFSET(rb_method_entry_struct, def));
	SHOW("object.defined_class", OFFSET(rb_method_entry_struct, defined_class));
	SHOW("object.special_entry", OFFSET(vm_svar, cref_or_me));
	SHOW("definition.iseq", OFFSET(rb_method_definition_struct, body.iseq.iseqptr));
	SHOW("definition.id", OFFSET(rb_method_definition_struct, original_id));
	SHOW("definition.serial", OFFSET(rb_method_definition_struct, method_serial));
	SHOW("body.code", OFFSET(rb_iseq_constant_body, iseq_encoded));
	SHOW("body.path", OFFSET(rb_iseq_constant_body, location.pathobj));
	SHOW("body.label", OFFSET(rb_iseq_constant_body, location.label));
	SHOW("body_extent", OFFSET(rb_iseq_constant_body, location.code_location));
	SHOW("body_lines", OFFSET(rb_iseq_constant_body, insns_info));
	SHOW("lines.count", OFFSET(iseq_insn_info, size));
	SHOW("lines.index", OFFSET(iseq_insn_info, succ_index_table));
	SHOW("last_operator", tLAST_OP_ID);
	SHOW("singleton_flag", RUBY_FL_SINGLETON);
	SHOW("FRAME_KIND_MASK", VM_FRAME_MAGIC_MASK);
	SHOW("FRAME_OF_RESCUE", VM_FRAME_MAGIC_RESCUE);
	SHOW("FRAME_OF_NOTHING", VM_FRAME_MAGIC_DUMMY);
	SHOW("FRAME_ENDS_RUN", VM_FRAME_FLAG_FINISH);
	SHOW("TYPE_MOVED", RUBY_T_MOVED);
	SHOW("TYPE_SPECIAL_VARIABLES", INTERNAL(imemo_svar));
	SHOW("TYPE_METHOD_ENTRY", INTERNAL(imemo_ment));
	SHOW("TYPE_ISEQ", INTERNAL(imemo_iseq));
#ifdef SHAPE_ID_NUM_BITS
	SHOW("vm_shapes", OFFSET(rb_vm_struct, shape_list));
#endif
	return 0;
}
#endif
