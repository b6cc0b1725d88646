// A library for LD_PRELOAD that spoils a write to a file under $FAULT_FOLDER, after $FAULT_AFTER good ones: half of
// its bytes are written, and then the process is killed, or the disk is full, as $FAULT says.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_watched(int descriptor) {
  char link[64], path[PATH_MAX] = "";
  const char *folder = getenv("FAULT_FOLDER");
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return folder && readlink(link, path, sizeof path - 1) > 0 && strncmp(path, folder, strlen(folder)) == 0;
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
  static int writes;
  int late = is_watched(descriptor) ? ++writes - atoi(getenv("FAULT_AFTER")) : 0;
  if (late <= 0)
    return syscall(SYS_write, descriptor, bytes, count);
  ssize_t written = late == 1 ? syscall(SYS_write, descriptor, bytes, count / 2) : 0;
  if (strcmp(getenv("FAULT"), "kill") == 0)
    kill(getpid(), SIGKILL);
  if (written > 0)
    return written;
  errno = ENOSPC;
  return -1;
}
