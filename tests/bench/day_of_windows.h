#pragma once

/* Times `report --by time` on a day of copies of a real window, and requires it to find a planted spike. */
void measure_day_of_windows(void);
