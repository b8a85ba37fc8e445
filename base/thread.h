/* Threads, locks and wake-ups. A lock call can only fail through our own misuse, so it asserts. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdint.h>

#define MUTEX_INIT ((pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER)
#define EVENT_INIT ((struct event){PTHREAD_MUTEX_INITIALIZER, {PTHREAD_COND_INITIALIZER}})

/* The C library's own choice is 128 KiB in musl, and with 8 MiB for each HTTP connection glibc's
 * would fill the addresses of a 32-bit process. */
enum { THREAD_STACK_SIZE = 1024 * 1024 };

struct thread {
    pthread_t handle;
    bool started;
};

/* The thread starts with every signal blocked: signals belong to the host program. */
MUST_USE bool thread_start(struct thread *thread, const char *name, void *(*run)(void *),
                           void *argument, struct error *error);

/* Does nothing for a thread that never started. */
void thread_join(struct thread *thread);

/* For a busy thread that must not push the broker's own off its processor. */
void thread_give_way(void);

/* False if the thread still runs after `timeout_ms`; it is then left to itself. */
MUST_USE bool thread_join_within(struct thread *thread, int64_t timeout_ms);

void thread_sleep(int64_t ms);

void mutex_lock(pthread_mutex_t *mutex);
void mutex_unlock(pthread_mutex_t *mutex);

/* Its first waiter sets it to the steady clock, for which there is no static initializer. */
struct condition {
    pthread_cond_t handle;
    bool is_steady;
};

/* A number that one thread sets, and that others can wait for. */
struct watermark {
    pthread_mutex_t mutex;
    struct condition raised;
    _Atomic uint64_t value;
};

#define WATERMARK_INIT ((struct watermark){PTHREAD_MUTEX_INITIALIZER, {PTHREAD_COND_INITIALIZER}})

void watermark_raise(struct watermark *mark, uint64_t value);
/* Returns whether it has reached the value. */
bool watermark_await(struct watermark *mark, uint64_t value, int64_t timeout_ms);

/* A wake-up that is remembered until a waiter takes it. */
struct event {
    pthread_mutex_t mutex;
    struct condition changed;
    bool raised;
    bool closed;
};

void event_raise(struct event *event);

/* Ends every wait, now and later. */
void event_close(struct event *event);

enum wake { WAKE_CLOSED, WAKE_TIMED_OUT, WAKE_RAISED };
enum wake event_await(struct event *event, int64_t timeout_ms);
/* The same; false once closed. */
bool event_wait(struct event *event, int64_t timeout_ms);
