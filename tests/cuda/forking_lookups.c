// Forks while another thread looks symbols up. Each child must still be able to do the same.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORK_COUNT = 300, HANG_S = 30 };

static void *look_up_forever(void *library) {
    while (dlsym(library, "getpid"))
        continue;
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, look_up_forever, dlopen("libc.so.6", RTLD_NOW));
    for (int i = 0; i < FORK_COUNT; i++) {
        int status;
        if (fork() == 0) {
            alarm(HANG_S);
            _exit(!dlsym(RTLD_DEFAULT, "getppid"));
        }
        if (wait(&status) < 0 || status)
            _exit(1);
    }
    _exit(0);
}
