#pragma once

void early_launch(void);

// Closes the driver, unless that is linked, and starts it again.
void early_reload(void);
