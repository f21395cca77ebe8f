/*
 * Code without CFI that keeps its callers on a stack of its own, as GHC's does. A runner makes the only native
 * frame and jumps to a caller, which pushes a continuation and jumps to a leaf. The continuation jumps to the
 * code that frees the frame. Each runner takes the top of the other stack.
 */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

/* Some ticks fall in the leaf itself, and some in a function that it calls. */
.macro work
	mov $100000, %ecx
1:	dec %ecx
	jnz 1b
	call hot
.endm

/* It is never taken. Like a heap check, it gives the leaf a way to a return. */
.macro may_jump_to target
	test %rsp, %rsp
	jz \target
.endm

	.text

/* The other stack's pointer is rbp. */
FUNCTION(run_by_register)
	push %rbp
	sub $4096, %rsp
	mov %rdi, %rbp
	lea register_caller(%rip), %rax
	jmp *%rax
END(run_by_register)

FUNCTION(leave_runner)
	add $4096, %rsp
	pop %rbp
	ret
END(leave_runner)

FUNCTION(register_caller)
	lea leave_runner(%rip), %rax
	mov %rax, -8(%rbp)
	sub $8, %rbp
	jmp register_leaf
END(register_caller)

FUNCTION(register_leaf)
	work
	may_jump_to leave_runner
	jmp *(%rbp)
END(register_leaf)

/* The other stack is indexed, so the leaf's last jump looks like a switch. */
FUNCTION(run_by_index)
	push %rbp
	sub $4096, %rsp
	mov %rdi, %rbp
	lea leave_runner(%rip), %rax
	mov %rax, -8(%rbp)
	lea index_leaf(%rip), %rax
	jmp *%rax
END(run_by_index)

FUNCTION(index_leaf)
	work
	may_jump_to leave_runner
	mov $-1, %rax
	jmp *(%rbp, %rax, 8)
END(index_leaf)

/* The leaf only ever goes back to the runtime, and has no indirect jump of its own. */
FUNCTION(run_until_yield)
	push %rbp
	sub $4096, %rsp
	lea yield_leaf(%rip), %rax
	jmp *%rax
END(run_until_yield)

FUNCTION(yield_leaf)
	work
	jmp leave_runner
END(yield_leaf)

/* The leaf has no way to a return, but the runner's frame pointer is still in place. */
FUNCTION(run_with_frame_pointer)
	push %rbp
	mov %rsp, %rbp
	push %r15
	push $0
	lea -8(%rdi), %r15
	lea 1f(%rip), %rax
	mov %rax, (%r15)
	jmp frame_pointer_leaf
1:	mov -8(%rbp), %r15
	leave
	ret
END(run_with_frame_pointer)

FUNCTION(frame_pointer_leaf)
	work
	mov (%r15), %rax
	add $8, %r15
	jmp *%rax
END(frame_pointer_leaf)

/* The runner calls, so the leaf has a return address on top of the native stack and nothing to free. */
FUNCTION(run_by_call)
	push %rbp
	mov %rdi, %rbp
	lea frameless_caller(%rip), %rax
	call *%rax
	pop %rbp
	ret
END(run_by_call)

FUNCTION(frameless_caller)
	lea frameless_return(%rip), %rax
	mov %rax, -8(%rbp)
	sub $8, %rbp
	jmp frameless_leaf
END(frameless_caller)

FUNCTION(frameless_leaf)
	sub $8, %rsp
	work
	add $8, %rsp
	may_jump_to frameless_return
	jmp *(%rbp)
END(frameless_leaf)

FUNCTION(frameless_return)
	ret
END(frameless_return)

	.section .note.GNU-stack, "", @progbits
