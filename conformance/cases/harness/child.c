/* Runs the case again in a child process. The child shares the file of records. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internal.h"

#define CHILD_MARK "CUPACT_IN_CHILD"
constexpr int MAX_ARGUMENTS = 64;

bool in_child(void) {
    return getenv(CHILD_MARK) != nullptr;
}

static void read_command_line(char *arguments[MAX_ARGUMENTS]) {
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        conform_cannot_run("cannot read /proc/self/cmdline: %s", strerror(errno));
    int count = 0;
    char *word = nullptr;
    for (; getdelim(&word, &(size_t){}, '\0', file) >= 0; word = nullptr) {
        if (count == MAX_ARGUMENTS - 1)
            conform_cannot_run("the command line is too long to run again");
        arguments[count++] = word;
    }
    free(word);
    arguments[count] = nullptr;
    fclose(file);
}

static char **marked_environment(void) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = allocate((count + 2) * sizeof *variables);
    memcpy(variables, environ, count * sizeof *variables);
    variables[count] = CHILD_MARK "=1";
    return variables;
}

typedef struct child {
    pid_t id;
    int status;
} child;

static bool has_ended(void *data) {
    child *process = data;
    return waitpid(process->id, &process->status, WNOHANG) == process->id;
}

int child_run(double seconds) {
    char *arguments[MAX_ARGUMENTS];
    read_command_line(arguments);
    char **variables = marked_environment();
    child process;
    int error = posix_spawn(&process.id, "/proc/self/exe", nullptr, nullptr, arguments, variables);
    free(variables);
    if (error)
        conform_cannot_run("cannot start a child process: %s", strerror(error));
    if (eventually(has_ended, &process, seconds))
        return process.status;
    stacks_request(process.id);
    kill(process.id, SIGKILL);
    eventually(has_ended, &process, PATIENCE);
    return -1;
}

/* The child ends without the host's shutdown, so that a flaw there shows only under EXIT. */
int control_in_child(int (*control)(void)) {
    if (in_child()) {
        control_begin();
        _exit(control());
    }
    control_begin();
    int status = child_run(3 * PATIENCE);
    control_end();
    PREMISE(status >= 0 && WIFEXITED(status), "a first use that works in a process of its own");
    set_up_end();
    return WEXITSTATUS(status);
}
