#pragma once

#include "profile/profile.h"

/*
 * Makes a complete recording of the file at @fd, whose writer was cut off: what follows its last sound chunk
 * goes, and it gets an end marker. Its tables are added to @profile, which gains no run if too little was
 * written. After a failure, which is the disk's, it may be tried again.
 */
bool recording_repair(int fd, struct profile *profile, GError **error);
