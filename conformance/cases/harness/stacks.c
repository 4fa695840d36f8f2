/* Records where threads stand. The process is about to be killed, so the handlers may take the
 * small risk of dladdr() and snprintf(); they do not allocate. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "internal.h"

constexpr int MAX_FRAMES = 32;
constexpr int HANDLER_FRAMES = 3;

/* A line for each frame: the address within its file, the nearest exported name, and the file. */
[[gnu::noinline]] static void record_own_stack(void) {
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

static void ask_for_stack(pid_t thread, void *) {
    char number[16], name[32];
    snprintf(number, sizeof number, "%d", thread);
    if (read_thread_file(thread, "comm", name, sizeof name))
        record("thread", number, name);
    tgkill(getpid(), thread, SIGTRAP);
}

static void on_signal(int number, siginfo_t *info, void *) {
    int saved = errno;
    if (in_control())
        record("blocked", "",
               number == SIGTRAP ? "its set-up or control hung" : "its set-up or control crashed");
    if (number == SIGTRAP && info->si_code == SI_USER) {
        each_thread(ask_for_stack, nullptr);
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
        if (sigaction(numbers[i], nullptr, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(numbers[i], &ours, nullptr);
    }
}

void stacks_request(pid_t process) {
    kill(process, SIGTRAP);
    pause_for(3 * GLANCE);
}
