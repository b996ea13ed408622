/* A driver that can pass granum's trial and do nothing else.
 *
 * NAME is its name. DEVICES names its devices, separated by commas; words in a name choose that
 * device's behaviour. Each load adds a line to the file NAME.loads.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "icd.h"

#define IS(device, word) (strstr(device, word) != NULL)

static char names[] = DEVICES, *devices[8];
static unsigned device_count;
static uint64_t argument;

__attribute__((constructor)) static void on_load(void) {
    FILE *loads = fopen(NAME ".loads", "a");
    fputs("loaded\n", loads);
    fclose(loads);
    if (IS(DEVICES, "crashes on load")) raise(SIGSEGV);
    while (IS(DEVICES, "waits for a file") && !fopen("go", "r")) usleep(10000);
    if (IS(DEVICES, "steals signals")) signal(SIGUSR1, exit);
    for (char *name = strtok(names, ","); name; name = strtok(NULL, ","))
        devices[device_count++] = name;
}

static int succeed(void) { return 0; }

static int platform_info(void *id, unsigned what, size_t room, void *out, size_t *needed) {
    return give_text(NAME, out, needed);
}

static int device_ids(void *id, uint64_t type, unsigned room, char **out, unsigned *count) {
    if (IS(DEVICES, "cannot be listed")) return -9999;
    if (count) *count = device_count;
    return give(devices, device_count * sizeof *devices, out, NULL);
}

static int device_info(char *device, unsigned what, size_t room, void *out, size_t *needed) {
    uint64_t number;
    switch (what) {
    case DEVICE_NAME: return give_text(device, out, needed);
    case DRIVER_VERSION: return give_text("1.0", out, needed);
    case DEVICE_TYPE: number = IS(device, "gpu") ? 4 : 2; break;
    case DOUBLE_CONFIG: number = !IS(device, "single"); break;
    case MAX_GROUP_SIZE: number = 256; break;
    case LOCAL_SIZE: number = 1 << 15; break;
    case MAX_ALLOCATION: case MEMORY_SIZE: number = 1 << 30; break;
    default: return INVALID_VALUE;
    }
    return give(&number, sizeof number, out, needed);
}

/* A device's name stands for the device, and for every object made from it. */
static void *context(void *properties, unsigned count, char **of) { return *of; }
static void *child_of(char *parent) { return parent; }

static int build(char *device) {
    if (IS(device, "aborts")) {
        fputs("no linker here\n", stderr);
        abort();
    }
    if (IS(device, "exits")) exit(0);
    return IS(device, "cannot build") ? BUILD_FAILURE : 0;
}

static int build_info(void *program, void *id, unsigned what, size_t room, void *out, size_t *needed) {
    return give_text("error: unknown target CPU", out, needed);
}

static int set_argument(void *kernel, unsigned position, size_t size, void *value) {
    return position == 0 ? give(value, sizeof argument, &argument, NULL) : 0;
}

static int enqueue(char *device) { return IS(device, "cannot run") ? OUT_OF_RESOURCES : 0; }

static int read_buffer(char *device, void *buffer, unsigned waits, size_t from, size_t size, void *out) {
    static int reads;
    if (IS(device, "own memory") && reads++) raise(SIGSEGV);
    uint64_t result = IS(device, "miscounts") ? 0 : argument + 1;
    return give(&result, sizeof result, out, NULL);
}

static void fill_table(void) {
    for (int at = 0; at < TABLE_SIZE; at++) table[at] = succeed;
    table[GET_PLATFORM_INFO] = platform_info;
    table[GET_DEVICE_IDS] = device_ids;
    table[GET_DEVICE_INFO] = device_info;
    table[CREATE_CONTEXT] = context;
    table[CREATE_QUEUE] = table[CREATE_BUFFER] = child_of;
    table[PROGRAM_WITH_SOURCE] = table[CREATE_KERNEL] = child_of;
    table[BUILD_PROGRAM] = build;
    table[GET_BUILD_INFO] = build_info;
    table[SET_KERNEL_ARG] = set_argument;
    table[ENQUEUE_KERNEL] = enqueue;
    table[READ_BUFFER] = read_buffer;
}
