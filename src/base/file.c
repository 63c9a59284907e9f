#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/allocator.h"

// Smaller files are read: that is as quick, and safe against their being changed.
#define SMALLEST_MAPPED_FILE (1 << 16)

// Ends an endless stream, such as /dev/zero, before it takes all the machine's memory.
#define LARGEST_STREAM ((size_t)1 << 31)

#define MOST_LINKS 40

static mr_status system_error(const char *name, const char *action, int error) {
  mr_status_code code = MR_INVALID_ARGUMENT;
  if (error == ENOENT) code = MR_NOT_FOUND;
  if (error == EACCES || error == EPERM || error == EROFS) code = MR_PERMISSION_DENIED;
  if (error == EIO || error == EPIPE) code = MR_UNAVAILABLE;
  bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  if (is_full || error == ENOMEM) code = MR_RESOURCE_EXHAUSTED;
  const char *cure = is_full ? "; free some space, or write to another disk" : "";
  char text[128];
  return mr_status_create(code, "%s: cannot %s: %s%s", name, action,
                          strerror_r(error, text, sizeof text), cure);
}

// Whether a failed read or write should be tried again. Waits for a non-blocking descriptor.
static bool should_retry(int descriptor, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  poll(&(struct pollfd){.fd = descriptor, .events = event}, 1, -1);
  return true;
}

const char *mr_file_input_name(const char *path) {
  return strcmp(path, "-") == 0 ? "standard input" : path;
}

mr_status mr_refuse_lfs_pointer(const void *data, size_t size) {
  static const char start[] = "version https://git-lfs.";
  if (size < strlen(start) || memcmp(data, start, strlen(start)) != 0) return MR_OK;
  return mr_status_create(MR_INVALID_ARGUMENT,
                          "this is a Git LFS pointer, not the file that it stands for; "
                          "fetch that with `git lfs pull`");
}

static mr_status grow(mr_file *file, size_t capacity) {
  void *larger = mr_allocate_buffer(file->allocator, capacity);
  if (!larger) return mr_status_out_of_memory();
  if (file->size) memcpy(larger, file->data, file->size);
  mr_deallocate(file->allocator, (void *)file->data);
  file->data = larger;
  return MR_OK;
}

static mr_status read_to_end(int descriptor, const char *name, size_t capacity, mr_file *file) {
  MR_TRY(grow(file, capacity));
  for (;;) {
    ssize_t count = read(descriptor, (char *)file->data + file->size, capacity - file->size);
    if (count == 0) return MR_OK;
    if (count < 0 && should_retry(descriptor, POLLIN)) continue;
    if (count < 0) return system_error(name, "read", errno);
    file->size += (size_t)count;
    if (file->size < capacity) continue;
    if (capacity >= LARGEST_STREAM) {
      return mr_status_create(MR_RESOURCE_EXHAUSTED,
                              "%s: a stream must be shorter than 2 GiB; save it to a file first",
                              name);
    }
    capacity *= 2;
    MR_TRY(grow(file, capacity));
  }
}

static mr_status load(int descriptor, const char *name, mr_file *file) {
  struct stat about;
  if (fstat(descriptor, &about) != 0) return system_error(name, "read", errno);
  size_t size = S_ISREG(about.st_mode) ? (size_t)about.st_size : 0;
  if (size >= SMALLEST_MAPPED_FILE && lseek(descriptor, 0, SEEK_CUR) == 0) {
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data != MAP_FAILED) {
      file->data = data;
      file->size = size;
      file->is_mapped = true;
      return MR_OK;
    }
  }
  return read_to_end(descriptor, name, size ? size + 1 : SMALLEST_MAPPED_FILE, file);
}

mr_status mr_file_read(const mr_allocator *allocator, const char *path, mr_file *out_file) {
  *out_file = (mr_file){.allocator = allocator};
  const char *name = mr_file_input_name(path);
  bool is_standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0;
  int descriptor = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return system_error(name, "open", errno);
  mr_status status = load(descriptor, name, out_file);
  if (!is_standard) close(descriptor);
  if (!status) {
    status = mr_refuse_lfs_pointer(out_file->data, out_file->size);
    status = mr_status_add_context(status, "%s", name);
  }
  if (status) mr_file_close(out_file);
  return status;
}

void mr_file_close(mr_file *file) {
  if (file->is_mapped) {
    munmap((void *)file->data, file->size);
  } else {
    mr_deallocate(file->allocator, (void *)file->data);
  }
  *file = (mr_file){0};
}

struct mr_output {
  const mr_allocator *allocator;
  int descriptor;
  int error;  // The errno of the first failure.
  char name[PATH_MAX];
  char target[PATH_MAX];     // The path with its symbolic links followed.
  char temporary[PATH_MAX];  // Empty when writing directly.
};

// The descriptor of this process that the path names, or -1.
static int named_descriptor(const char *path) {
  if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) return STDOUT_FILENO;
  if (strcmp(path, "/dev/stderr") == 0) return STDERR_FILENO;
  static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
  for (int i = 0; i < 2; i++) {
    if (strncmp(path, folders[i], strlen(folders[i])) != 0) continue;
    const char *digits = path + strlen(folders[i]);
    char *end = NULL;
    long number = strtol(digits, &end, 10);
    if (end != digits && !*end && number >= 0 && number <= INT_MAX) return (int)number;
  }
  return -1;
}

// Up to and with the last slash.
static size_t folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash - path) + 1 : 0;
}

// Unlike realpath, this follows a link to a file that does not exist yet. Returns an errno.
static int follow_links(char *path) {
  for (int i = 0; i < MOST_LINKS; i++) {
    if (named_descriptor(path) >= 0) return 0;
    char link[PATH_MAX];
    ssize_t length = readlink(path, link, sizeof link);
    if (length <= 0) return 0;
    size_t kept = link[0] == '/' ? 0 : folder_length(path);
    if (kept + (size_t)length >= PATH_MAX) return ENAMETOOLONG;
    memcpy(path + kept, link, (size_t)length);
    path[kept + (size_t)length] = '\0';
  }
  return ELOOP;
}

static int create_temporary(mr_output *output) {
  for (int attempt = 0;; attempt++) {
    int length =
        snprintf(output->temporary, PATH_MAX, "%.*s.meshrun-%ld-%d.tmp",
                 (int)folder_length(output->target), output->target, (long)getpid(), attempt);
    if (length >= PATH_MAX) return ENAMETOOLONG;
    output->descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->descriptor >= 0) return 0;
    if (errno != EEXIST) return errno;
  }
}

// Returns an errno.
static int open_target(mr_output *output) {
  int error = follow_links(output->target);
  if (error) return error;
  int named = named_descriptor(output->target);
  struct stat about;
  bool exists = named < 0 && stat(output->target, &about) == 0;
  if (named >= 0 || (exists && !S_ISREG(about.st_mode))) {
    output->descriptor =
        named >= 0 ? fcntl(named, F_DUPFD_CLOEXEC, 0) : open(output->target, O_WRONLY | O_CLOEXEC);
    return output->descriptor < 0 ? errno : 0;
  }
  // Renaming would get round the protection of a read-only file.
  if (exists && faccessat(AT_FDCWD, output->target, W_OK, AT_EACCESS) != 0) return errno;
  error = create_temporary(output);
  if (!error && exists) fchmod(output->descriptor, about.st_mode & 0777);
  return error;
}

mr_status mr_output_open(const mr_allocator *allocator, const char *path, mr_output **out_output) {
  *out_output = NULL;
  if (!*path) return mr_status_create(MR_INVALID_ARGUMENT, "the output's path is empty");
  if (strlen(path) >= PATH_MAX) return system_error(path, "write", ENAMETOOLONG);
  mr_output *output = mr_allocate(allocator, sizeof *output);
  if (!output) return mr_status_out_of_memory();
  output->allocator = allocator;
  snprintf(output->name, PATH_MAX, "%s", strcmp(path, "-") == 0 ? "standard output" : path);
  snprintf(output->target, PATH_MAX, "%s", path);
  int error = open_target(output);
  if (error) {
    mr_status status = system_error(output->name, "write", error);
    mr_deallocate(allocator, output);
    return status;
  }
  *out_output = output;
  return MR_OK;
}

static int write_all(int descriptor, const char *data, size_t size) {
  while (size) {
    ssize_t count = write(descriptor, data, size);
    if (count < 0 && should_retry(descriptor, POLLOUT)) continue;
    if (count <= 0) return count < 0 ? errno : EIO;
    data += count;
    size -= (size_t)count;
  }
  return 0;
}

int mr_write_descriptor(int descriptor, const void *data, size_t size) {
  // A closed pipe and a limit on file size each raise a signal that would end the process.
  sigset_t fatal;
  sigset_t previous;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal, &previous);
  int error = write_all(descriptor, data, size);
  if (error == EPIPE || error == EFBIG) {
    while (sigtimedwait(&fatal, NULL, &(struct timespec){0}) > 0) continue;
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return error;
}

void mr_output_write(mr_output *output, const void *data, size_t size) {
  if (!output->error && size) output->error = mr_write_descriptor(output->descriptor, data, size);
}

mr_status mr_output_commit(mr_output *output) {
  bool is_replacing = output->temporary[0];
  int error = output->error;
  if (!error && is_replacing && fdatasync(output->descriptor) != 0 && errno != EINVAL) {
    error = errno;
  }
  if (close(output->descriptor) != 0 && !error) error = errno;
  if (!error && is_replacing && rename(output->temporary, output->target) != 0) error = errno;
  if (error && is_replacing) unlink(output->temporary);
  mr_status status = error ? system_error(output->name, "write", error) : MR_OK;
  mr_deallocate(output->allocator, output);
  return status;
}

void mr_output_abandon(mr_output *output) {
  if (!output) return;
  close(output->descriptor);
  if (output->temporary[0]) unlink(output->temporary);
  mr_deallocate(output->allocator, output);
}

mr_status mr_file_write(const mr_allocator *allocator, const char *path, const void *data,
                        size_t size) {
  mr_output *output = NULL;
  MR_TRY(mr_output_open(allocator, path, &output));
  mr_output_write(output, data, size);
  return mr_output_commit(output);
}

mr_status mr_make_directories(mr_arena *scratch, const char *path, unsigned mode) {
  size_t length = strlen(path);
  char *prefix = mr_arena_copy_text(scratch, path, length);
  for (size_t end = 1; end <= length; end++) {
    if (end < length && path[end] != '/') continue;
    prefix[end] = 0;
    if (mkdir(prefix, mode) != 0 && errno != EEXIST) {
      return mr_status_create(MR_INVALID_ARGUMENT, "cannot make the directory %s: %s", prefix,
                              strerror(errno));
    }
    prefix[end] = path[end];
  }
  return MR_OK;
}
