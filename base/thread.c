#include "base/thread.h"

#include "base/clock.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

static void expect_success(int result) {
    assert(result == 0);
    (void)result;
}

static struct timespec to_timespec(int64_t ms) {
    return (struct timespec){.tv_sec = (time_t)(ms / SECOND_MS),
                             .tv_nsec = (long)(ms % SECOND_MS) * 1000000};
}

bool thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument,
                  struct error *error) {
    sigset_t all;
    sigset_t before;
    pthread_attr_t attributes;
    expect_success(pthread_attr_init(&attributes));
    expect_success(pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE));
    expect_success(sigfillset(&all));
    expect_success(pthread_sigmask(SIG_SETMASK, &all, &before));
    int result = pthread_create(&thread->handle, &attributes, run, argument);
    expect_success(pthread_attr_destroy(&attributes));
    expect_success(pthread_sigmask(SIG_SETMASK, &before, NULL));
    if (result != 0)
        return FAIL_SYSTEM(error, result, "cannot start the thread %s", name);
    thread->started = true;
    /* The name only helps top and gdb. */
    (void)pthread_setname_np(thread->handle, name);
    return true;
}

void thread_give_way(void) {
    /* On Linux both apply to the calling thread alone. Where they are refused, only speed suffers.
     */
    (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    (void)setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 8);
}

void thread_join(struct thread *thread) {
    if (thread->started)
        expect_success(pthread_join(thread->handle, NULL));
    thread->started = false;
}

bool thread_join_within(struct thread *thread, int64_t timeout_ms) {
    struct timespec deadline = to_timespec(clock_wall_ms() + timeout_ms);
    bool ended = pthread_timedjoin_np(thread->handle, NULL, &deadline) == 0;
    if (!ended)
        expect_success(pthread_detach(thread->handle));
    thread->started = false;
    return ended;
}

void mutex_lock(pthread_mutex_t *mutex) {
    expect_success(pthread_mutex_lock(mutex));
}

void mutex_unlock(pthread_mutex_t *mutex) {
    expect_success(pthread_mutex_unlock(mutex));
}

/* False at the deadline. Whoever signals the condition must hold the mutex too. */
static bool condition_wait(struct condition *condition, pthread_mutex_t *mutex,
                           const struct timespec *deadline) {
    if (!condition->is_steady) {
        pthread_condattr_t attributes;
        expect_success(pthread_condattr_init(&attributes));
        expect_success(pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC));
        expect_success(pthread_cond_destroy(&condition->handle));
        expect_success(pthread_cond_init(&condition->handle, &attributes));
        expect_success(pthread_condattr_destroy(&attributes));
        condition->is_steady = true;
    }

    return pthread_cond_timedwait(&condition->handle, mutex, deadline) != ETIMEDOUT;
}

void watermark_raise(struct watermark *mark, uint64_t value) {
    mutex_lock(&mark->mutex);
    mark->value = value;
    expect_success(pthread_cond_broadcast(&mark->raised.handle));
    mutex_unlock(&mark->mutex);
}

bool watermark_await(struct watermark *mark, uint64_t value, int64_t timeout_ms) {
    struct timespec deadline = to_timespec(clock_steady_ms() + timeout_ms);
    mutex_lock(&mark->mutex);
    while (mark->value < value && condition_wait(&mark->raised, &mark->mutex, &deadline))
        continue;
    mutex_unlock(&mark->mutex);
    return mark->value >= value;
}

void event_raise(struct event *event) {
    mutex_lock(&event->mutex);
    event->raised = true;
    expect_success(pthread_cond_signal(&event->changed.handle));
    mutex_unlock(&event->mutex);
}

void event_close(struct event *event) {
    mutex_lock(&event->mutex);
    event->closed = true;
    expect_success(pthread_cond_broadcast(&event->changed.handle));
    mutex_unlock(&event->mutex);
}

bool event_wait(struct event *event, int64_t timeout_ms) {
    return event_await(event, timeout_ms) != WAKE_CLOSED;
}

enum wake event_await(struct event *event, int64_t timeout_ms) {
    struct timespec deadline = to_timespec(clock_steady_ms() + timeout_ms);
    mutex_lock(&event->mutex);
    while (timeout_ms > 0 && !event->raised && !event->closed)
        if (!condition_wait(&event->changed, &event->mutex, &deadline))
            break;
    enum wake wake = event->raised ? WAKE_RAISED : WAKE_TIMED_OUT;
    event->raised = false;
    wake = event->closed ? WAKE_CLOSED : wake;
    mutex_unlock(&event->mutex);
    return wake;
}

void thread_sleep(int64_t ms) {
    struct event never = EVENT_INIT;
    (void)event_wait(&never, ms);
}
