// Stands for a library that the user preloads: it makes a program see another parent.
#include <unistd.h>

pid_t getppid(void) {
    return 424242;
}
