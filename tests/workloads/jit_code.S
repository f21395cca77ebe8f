/*
 * The code that jit.c copies and runs. All take a function: the trampoline calls it, in the way of
 * CPython's, with no frame pointer on x86-64; its twin differs only in a constant; the loop ignores it and spins.
 */
	.section .rodata
	.globl trampoline_code, twin_code, loop_code
	.macro trampoline constant
#ifdef __x86_64__
	sub $8, %rsp
	mov $\constant, %al
	call *%rdi
	add $8, %rsp
	ret
#else
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	mov w1, \constant
	blr x0
	ldp x29, x30, [sp], #16
	ret
#endif
	.endm
	.balign 64
trampoline_code:
	trampoline 1
	.balign 64
twin_code:
	trampoline 2
	.balign 64
loop_code:
#ifdef __x86_64__
	push %rbp
	mov %rsp, %rbp
	mov $500000, %ecx
1:	dec %ecx
	jnz 1b
	pop %rbp
	ret
#else
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	mov w1, #0x80000
1:	subs w1, w1, #1
	b.ne 1b
	ldp x29, x30, [sp], #16
	ret
#endif
	.balign 64
	.section .note.GNU-stack, "", %progbits
