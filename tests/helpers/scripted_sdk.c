/* A mock of Kinect20.dll and Kinect20.Face.dll that plays a script.
 *
 * The vtable slots are numeric, so that they check the binding's lists of names. Every object is counted, and
 * a call that the real SDK would reject is recorded as an error. Objects outlive their release for that reason.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* On Windows a long has 32 bits. Elsewhere kinect-next reads a whole long, and ctypes an int, so both must work. */
typedef long Result;
#define OK 0L
#define PENDING ((long)(int32_t)0x8000000A)
#define FAILED ((long)(int32_t)0x80004005)

enum { WIDTH = 1920, HEIGHT = 1080, DEPTH_WIDTH = 512, DEPTH_HEIGHT = 424, BODIES = 6, JOINTS = 25, UNITS = 17 };
enum { COLOR_DEPTH_AND_BODY = 0x1 | 0x8 | 0x20, YUY2 = 5, HEAD = 3, SLOTS = 24 };
static const float COLOR_FOCAL = 1060, DEPTH_FOCAL = 365, BASELINE = 0.052f;

typedef struct { float x, y; } Point2D;
typedef struct { float x, y, z; } Point;
typedef struct { float x, y, z, w; } Quaternion;
typedef struct { int32_t type; Point position; int32_t state; } Joint;
_Static_assert(sizeof(Point2D) == 8 && sizeof(Point) == 12 && sizeof(Quaternion) == 16 && sizeof(Joint) == 20, "sizes");

enum { FRAME, PENDING_FRAME, DISCONNECTED, DISCONNECTED_MID_FRAME };
enum { NO_FACE, TRACKED, FACE_PENDING };

/* Each poll for a frame takes one step. scripted_kinect.py has the same layout. */
typedef struct {
    int64_t ticks, interval;
    const uint8_t *yuy2_image;
    const uint16_t *depth;
    uint64_t bodies[2];
    Point heads[2];
    int32_t event, face, quality, is_calibrated;
    Quaternion orientation;
    float units[UNITS];
} Step;

enum Kind {
    SENSOR, READER, FRAMES, COLOR_REFERENCE, DEPTH_REFERENCE, BODY_REFERENCE, COLOR, SETTINGS, DEPTH, BODY_FRAME,
    BODY, MAPPER, FACE_SOURCE, FACE_READER, FACE_FRAME, ALIGNMENT, KINDS
};

typedef struct Object {
    void **slots;
    enum Kind kind;
    int references, index;
    const Step *step;
    uint64_t body;
    struct Object *previous;
} Object;

static void *slots[KINDS][SLOTS];
static const Step *script, *current;
static Object *newest;
static int step_count, step_index, is_paced, is_open, live_counts[KINDS];
static long created_count;
static uint64_t tracking_id;
static const Step *last_face_step;
static double start_time;
static char first_error[200], call_log[4000], failing_call[64];

static Result record_error(const char *message, int kind) {
    if (!first_error[0]) snprintf(first_error, sizeof first_error, "%s (kind %d, step %d)", message, kind, step_index);
    return FAILED;
}

/* Logs a call that sets up or tears down, and returns whether the script makes it fail. */
static int log_call(const char *name) {
    size_t length = strlen(call_log);
    snprintf(call_log + length, sizeof call_log - length, "%s ", name);
    return !strcmp(name, failing_call);
}

#define REQUIRE(condition) if (!(condition)) return record_error(#condition, self->kind)
#define METHOD(name, ...) static Result name(Object *self, ##__VA_ARGS__) { REQUIRE(self->references > 0);
#define GETTER(name, type, value) METHOD(name, type *out) *out = (value); return OK; }
#define FACTORY(name, kind) METHOD(name, Object **out) return create_object(kind, self->step, out); }

static Result create_object(enum Kind kind, const Step *step, Object **out) {
    newest = memcpy(malloc(sizeof(Object)), &(Object){slots[kind], kind, 1, 0, step, tracking_id, newest}, sizeof(Object));
    live_counts[kind]++, created_count++;
    *out = newest;
    return OK;
}

static Result reject_call(Object *self) { return record_error("a slot that is not scripted", self->kind); }

static unsigned long release_object(Object *self) {
    if (self->references <= 0) return record_error("released twice", self->kind), 0;
    if (self->kind == SENSOR && is_open) record_error("released while open", SENSOR);
    if (!--self->references) live_counts[self->kind]--;
    return self->references;
}

static double get_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int find_body_index(const Step *step, uint64_t body) {
    return !step || !body ? -1 : step->bodies[0] == body ? 0 : step->bodies[1] == body ? 1 : -1;
}

/* The sensor and its frames */

METHOD(open_sensor) if (log_call("Open")) return FAILED; is_open = 1; return OK; }
METHOD(close_sensor) log_call("Close"); REQUIRE(!live_counts[READER] && !live_counts[FACE_READER]); is_open = 0; return OK; }
GETTER(is_available, uint8_t, is_open && current && current->event != DISCONNECTED && current->event != DISCONNECTED_MID_FRAME)
FACTORY(get_mapper, MAPPER)

METHOD(open_reader, uint32_t types, Object **out)
    REQUIRE(is_open && types == COLOR_DEPTH_AND_BODY);
    return log_call("OpenMultiSourceFrameReader") ? FAILED : create_object(READER, NULL, out);
}

METHOD(acquire_latest_frames, Object **out)
    REQUIRE(is_open && !live_counts[FRAMES] && !live_counts[COLOR] && !live_counts[DEPTH] && !live_counts[BODY_FRAME]);
    if (step_index == step_count) return PENDING;
    if (!step_index) start_time = get_time();
    if (is_paced && get_time() - start_time < (script[step_index].ticks - script[0].ticks) / 1e7) return PENDING;
    current = &script[step_index++];
    return current->event == PENDING_FRAME || current->event == DISCONNECTED ? PENDING : create_object(FRAMES, current, out);
}

FACTORY(get_color_reference, COLOR_REFERENCE)
FACTORY(get_depth_reference, DEPTH_REFERENCE)
FACTORY(get_body_reference, BODY_REFERENCE)
FACTORY(acquire_color, COLOR)
FACTORY(acquire_bodies, BODY_FRAME)
FACTORY(get_settings, SETTINGS)
METHOD(acquire_depth, Object **out) return self->step->depth ? create_object(DEPTH, self->step, out) : PENDING; }
GETTER(get_ticks, int64_t, self->step->ticks)
GETTER(get_interval, int64_t, self->step->interval)
GETTER(get_raw_format, int32_t, YUY2)

METHOD(copy_raw, uint32_t capacity, uint8_t *out)
    REQUIRE(capacity == WIDTH * HEIGHT * 2);
    if (self->step->event == DISCONNECTED_MID_FRAME) return FAILED;
    if (self->step->yuy2_image) memcpy(out, self->step->yuy2_image, capacity);
    return OK;
}

METHOD(copy_depth, uint32_t capacity, uint16_t *out)
    REQUIRE(capacity == DEPTH_WIDTH * DEPTH_HEIGHT);
    memcpy(out, self->step->depth, 2 * capacity);
    return OK;
}

/* Bodies. The scripted ones occupy the last slots, so that nothing can rely on the first. */

METHOD(get_bodies, uint32_t capacity, Object **out)
    REQUIRE(capacity == BODIES);
    for (int slot = 0; slot < BODIES; slot++) {
        REQUIRE(!out[slot]);
        create_object(BODY, self->step, &out[slot]);
        out[slot]->index = BODIES - 1 - slot;
        out[slot]->body = out[slot]->index < 2 ? self->step->bodies[out[slot]->index] : 0;
    }
    return OK;
}

GETTER(get_body_id, uint64_t, self->body)
GETTER(is_body_tracked, uint8_t, self->body != 0)

METHOD(get_joints, uint32_t capacity, Joint *out)
    REQUIRE(capacity == JOINTS && self->body);
    for (int type = 0; type < JOINTS; type++)
        out[type] = (Joint){type, type == HEAD ? self->step->heads[self->index] : (Point){0, 0, 9}, 2};
    return OK;
}

/* Two pinhole cameras side by side, with mirrored images. */

static Point2D project_point(Point point) {
    if (!current || !current->is_calibrated || point.z <= 0) return (Point2D){-INFINITY, -INFINITY};
    return (Point2D){959.5f + COLOR_FOCAL * (point.x + BASELINE) / point.z, 539.5f - COLOR_FOCAL * point.y / point.z};
}

METHOD(map_point_to_color, Point point, Point2D *out) *out = project_point(point); return OK; }

METHOD(map_pixels_to_color, uint32_t count, Point2D *pixels, uint32_t depth_count, uint16_t *depths, uint32_t capacity, Point2D *out)
    REQUIRE(count == depth_count && count == capacity);
    for (uint32_t index = 0; index < count; index++) {
        float z = depths[index] / 1000.0f;
        out[index] = project_point((Point){(pixels[index].x - 255.5f) * z / DEPTH_FOCAL, (211.5f - pixels[index].y) * z / DEPTH_FOCAL, z});
    }
    return OK;
}

/* HD Face */

GETTER(get_tracking_id, uint64_t, tracking_id)
GETTER(is_id_valid, uint8_t, find_body_index(current, tracking_id) >= 0)
METHOD(set_tracking_id, uint64_t body) log_call("put_TrackingId"); REQUIRE(find_body_index(current, body) >= 0); tracking_id = body; return OK; }
METHOD(open_face_reader, Object **out) return log_call("OpenReader") ? FAILED : create_object(FACE_READER, NULL, out); }

METHOD(acquire_latest_face, Object **out)
    REQUIRE(!live_counts[FACE_FRAME]);
    if (find_body_index(current, tracking_id) < 0 || current->face == FACE_PENDING || current == last_face_step) return PENDING;
    return create_object(FACE_FRAME, last_face_step = current, out);
}

GETTER(is_face_tracked, uint8_t, self->step->face == TRACKED)

METHOD(refresh_alignment, Object *alignment)
    REQUIRE(alignment->kind == ALIGNMENT && alignment->references > 0 && self->step->face == TRACKED);
    alignment->step = self->step, alignment->body = self->body;
    return OK;
}

GETTER(get_orientation, Quaternion, self->step->orientation)
GETTER(get_pivot, Point, self->step->heads[find_body_index(self->step, self->body)])
GETTER(get_quality, int32_t, self->step->quality)

METHOD(get_units, uint32_t capacity, float *out)
    REQUIRE(capacity == UNITS && self->step);
    memcpy(out, self->step->units, sizeof self->step->units);
    return OK;
}

/* Exports of the two libraries */

Result GetDefaultKinectSensor(Object **out) { return log_call(__func__) ? FAILED : create_object(SENSOR, NULL, out); }
Result CreateFaceAlignment(Object **out) { return log_call(__func__) ? FAILED : create_object(ALIGNMENT, NULL, out); }

Result CreateHighDefinitionFaceFrameSource(Object *self, Object **out) {
    REQUIRE(self->kind == SENSOR && self->references > 0 && is_open);
    return log_call(__func__) ? FAILED : create_object(FACE_SOURCE, NULL, out);
}

/* Exports for the tests */

static const struct { enum Kind kind; int slot; void *method; } SCRIPTED[] = {
    {SENSOR, 6, open_sensor}, {SENSOR, 7, close_sensor}, {SENSOR, 9, is_available}, {SENSOR, 17, open_reader},
    {SENSOR, 18, get_mapper},
    {READER, 6, acquire_latest_frames},
    {FRAMES, 3, get_color_reference}, {FRAMES, 4, get_depth_reference}, {FRAMES, 5, get_body_reference},
    {COLOR_REFERENCE, 3, acquire_color}, {DEPTH_REFERENCE, 3, acquire_depth}, {BODY_REFERENCE, 3, acquire_bodies},
    {COLOR, 3, get_raw_format}, {COLOR, 5, copy_raw}, {COLOR, 9, get_settings}, {COLOR, 10, get_ticks},
    {SETTINGS, 4, get_interval},
    {DEPTH, 3, copy_depth},
    {BODY_FRAME, 3, get_bodies},
    {BODY, 3, get_joints}, {BODY, 14, get_body_id}, {BODY, 15, is_body_tracked},
    {MAPPER, 7, map_point_to_color}, {MAPPER, 13, map_pixels_to_color},
    {FACE_SOURCE, 9, get_tracking_id}, {FACE_SOURCE, 10, set_tracking_id}, {FACE_SOURCE, 11, is_id_valid},
    {FACE_SOURCE, 16, open_face_reader},
    {FACE_READER, 6, acquire_latest_face},
    {FACE_FRAME, 3, get_ticks}, {FACE_FRAME, 10, is_face_tracked}, {FACE_FRAME, 11, get_body_id},
    {FACE_FRAME, 14, refresh_alignment},
    {ALIGNMENT, 3, get_orientation}, {ALIGNMENT, 5, get_pivot}, {ALIGNMENT, 8, get_units}, {ALIGNMENT, 9, get_quality},
};

void play_script(const Step *steps, int count, int paced, const char *failing_call_name) {
    for (Object *previous; newest; newest = previous) previous = newest->previous, free(newest);
    for (int kind = 0; kind < KINDS; kind++) {
        for (int slot = 0; slot < SLOTS; slot++) slots[kind][slot] = slot == 2 ? (void *)release_object : (void *)reject_call;
        live_counts[kind] = 0;
    }
    for (size_t index = 0; index < sizeof SCRIPTED / sizeof *SCRIPTED; index++)
        slots[SCRIPTED[index].kind][SCRIPTED[index].slot] = SCRIPTED[index].method;
    script = steps, step_count = count, is_paced = paced, current = last_face_step = NULL;
    step_index = is_open = created_count = tracking_id = first_error[0] = call_log[0] = 0;
    snprintf(failing_call, sizeof failing_call, "%s", failing_call_name);
}

int get_live_object_count(void) {
    int count = 0;
    for (int kind = 0; kind < KINDS; kind++) count += live_counts[kind];
    return count;
}

int get_created_object_count(void) { return created_count; }
int get_step_size(void) { return sizeof(Step); }
const char *get_first_error(void) { return first_error; }
const char *get_call_log(void) { return call_log; }
