#include "recorder/lock.h"

#include <errno.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int holder_errno, holder_cancel_state;

void gt_lock(void) {
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&mutex);
    holder_errno = saved_errno;
    holder_cancel_state = cancel_state;
}

void gt_unlock(void) {
    int saved_errno = holder_errno, cancel_state = holder_cancel_state;
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
}
