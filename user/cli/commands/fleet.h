/* The commands under `sysprof fleet`. argv[0] is "sysprof fleet NAME". */
#pragma once

/* From `fleet push`: some files were refused for good, and all others delivered. */
#define EXIT_REFUSED 3

int command_fleet_init(int argc, char **argv);
int command_fleet_push(int argc, char **argv);
int command_fleet_prune(int argc, char **argv);
