/* Records where threads stand. The process is about to be killed, so the handlers may take the
 * small risk of dladdr() and snprintf(); they do not allocate. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

enum {
    MAX_FRAMES = 32,
    HANDLER_FRAMES = 3
};

/* A line for each frame: the address within its file, the nearest exported name, and the file. */
__attribute__((noinline)) static void record_own_stack(void) {
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    char lines[8192] = "", thread[16];
    size_t used = 0;
    for (int i = HANDLER_FRAMES; i < count && used < sizeof lines; i++) {
        Dl_info place;
        struct link_map *file;
        /* All but the innermost are return addresses, one past their call. */
        char *address = (char *)frames[i] - (i > HANDLER_FRAMES);
        if (dladdr1(address, &place, (void **)&file, RTLD_DL_LINKMAP))
            used += snprintf(lines + used, sizeof lines - used, "%#zx\t%s\t%s\n",
                             (size_t)address - file->l_addr, place.dli_sname ? place.dli_sname : "",
                             place.dli_fname);
    }
    snprintf(thread, sizeof thread, "%d", gettid());
    record("stack", thread, lines);
}

static void record_thread_name(const char *thread) {
    char path[300], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread);
    int file = open(path, O_RDONLY);
    if (file < 0)
        return;
    if (read(file, name, sizeof name - 1) >= 0)
        record("thread", thread, name);
    close(file);
}

static void signal_each_thread(void) {
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY);
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
            if (thread > 0) {
                record_thread_name(entry->d_name);
                tgkill(getpid(), thread, SIGTRAP);
            }
            at += entry->d_reclen;
        }
    }
    close(folder);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    int saved = errno;
    if (number == SIGTRAP && info->si_code == SI_USER) {
        signal_each_thread();
    } else {
        record_own_stack();
        if (number != SIGTRAP || info->si_code != SI_TKILL) {
            signal(number, SIG_DFL);
            raise(number);
        }
    }
    errno = saved;
}

void stacks_install(void) {
    void *frame;
    backtrace(&frame, 1); /* Its first call loads the unwinder. */
    static const int numbers[] = {SIGTRAP, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    const struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction current;
        /* A host's or a sanitizer's own handler stays. */
        if (sigaction(numbers[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(numbers[i], &ours, NULL);
    }
}

void stacks_request(pid_t process) {
    kill(process, SIGTRAP);
    pause_for(3 * GLANCE);
}
