/* What --wall costs, at its default rate. */
#pragma once

/* Prints how much slower target @name (see targets.h) runs than under a CPU recording, against @most percent.
 */
void print_wall_slowdown(const char *name, double most);

void print_cost_of_sleepers(void);
