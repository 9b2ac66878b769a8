/* A sound card for the tests, as an ALSA I/O plug-in. Like hardware, it has one format, keeps time whether or not it
 * is read, overruns, and can be absent, busy or unplugged. It plays a raw file in a loop.
 *
 * speed 0 makes it wait for its reader. While the file `fault` exists, opens and reads fail with the errno in it.
 * It advertises the rate `claims` beside its own, and rejects it only when it is set, as some drivers do.
 * It also runs at the lower rate `also`. */
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

typedef struct {
    snd_pcm_ioplug_t io;
    char *audio, fault[4096];
    long long bytes, frame_bytes, started_at, taken; /* the last two count frames */
    double speed;
    unsigned rate, also;
} Card;

static double powered_on; /* the first start in this process */

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int fault(const char *path) {
    int number = 0;
    FILE *file = fopen(path, "r");
    if (file) {
        if (fscanf(file, "%d", &number) != 1) number = 0;
        fclose(file);
    }
    return -number;
}

static long long present(Card *card) { return (now() - powered_on) * card->speed * card->io.rate; }

static int start(snd_pcm_ioplug_t *io) {
    Card *card = io->private_data;
    long tick = card->speed ? 1e9 * io->period_size / io->rate / card->speed / 2 : 1000;
    struct timespec interval = {tick / 1000000000, tick % 1000000000};
    card->started_at = powered_on ? present(card) : 0;
    if (!powered_on) powered_on = now();
    card->taken = 0;
    return timerfd_settime(io->poll_fd, 0, &(struct itimerspec){interval, interval}, NULL);
}

static int hw_params(snd_pcm_ioplug_t *io, snd_pcm_hw_params_t *params) {
    Card *card = io->private_data;
    return io->rate == card->rate || io->rate == card->also ? 0 : -EINVAL;
}

static int stop(snd_pcm_ioplug_t *io) { return 0; }

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t *io) {
    Card *card = io->private_data;
    if (io->state != SND_PCM_STATE_RUNNING) return 0;
    long long made = card->speed ? present(card) - card->started_at : card->taken + io->period_size;
    return made - card->taken >= (long long)io->buffer_size ? -EPIPE : made % io->buffer_size;
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas, snd_pcm_uframes_t offset,
                                  snd_pcm_uframes_t frames) {
    Card *card = io->private_data;
    int error = fault(card->fault);
    if (error) return error;
    char *out = (char *)areas->addr + offset * card->frame_bytes;
    long long from = (card->started_at + card->taken) * card->frame_bytes % card->bytes;
    for (long long left = frames * card->frame_bytes, run; left; left -= run, out += run, from = 0) {
        run = left < card->bytes - from ? left : card->bytes - from;
        memcpy(out, card->audio + from, run);
    }
    card->taken += frames;
    return frames;
}

static int poll_revents(snd_pcm_ioplug_t *io, struct pollfd *fds, unsigned count, unsigned short *events) {
    long long ticks;
    *events = read(io->poll_fd, &ticks, sizeof ticks) > 0 ? POLLIN : 0;
    return 0;
}

static int release(snd_pcm_ioplug_t *io) {
    Card *card = io->private_data;
    close(io->poll_fd);
    munmap(card->audio, card->bytes);
    free(card);
    return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
    .start = start, .stop = stop, .pointer = pointer, .transfer = transfer, .poll_revents = poll_revents, .close = release,
    .hw_params = hw_params};

static const char *setting(snd_config_t *conf, const char *key) {
    const char *value = "";
    if (!snd_config_search(conf, key, &conf)) snd_config_get_string(conf, &value);
    return value;
}

SND_PCM_PLUGIN_DEFINE_FUNC(testcard) {
    int error = fault(setting(conf, "fault"));
    if (error) return error;
    unsigned access = SND_PCM_ACCESS_RW_INTERLEAVED, format = snd_pcm_format_value(setting(conf, "format"));
    unsigned channels = atoi(setting(conf, "channels")), rate = atoi(setting(conf, "rate"));
    unsigned period = atoi(setting(conf, "period"));
    Card *card = calloc(1, sizeof *card);
    struct stat status;
    int file = open(setting(conf, "audio"), O_RDONLY);
    fstat(file, &status);
    card->bytes = status.st_size;
    card->audio = mmap(NULL, card->bytes, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    card->frame_bytes = snd_pcm_format_size(format, channels);
    card->rate = rate;
    card->also = atoi(setting(conf, "also"));
    card->speed = atof(setting(conf, "speed"));
    snprintf(card->fault, sizeof card->fault, "%s", setting(conf, "fault"));
    card->io = (snd_pcm_ioplug_t){.version = SND_PCM_IOPLUG_VERSION, .name = "test card", .callback = &callbacks,
                                  .poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK), .poll_events = POLLIN,
                                  .private_data = card};
    if ((error = snd_pcm_ioplug_create(&card->io, name, stream, mode))) return error;
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_ACCESS, 1, &access);
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_CHANNELS, 1, &channels);
    unsigned rates[] = {card->also ?: atoi(setting(conf, "claims")), rate};
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_RATE, rates[0] == rate ? 1 : 2, rates);
    snd_pcm_ioplug_set_param_minmax(&card->io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 64, period * card->frame_bytes);
    unsigned periods = atoi(setting(conf, "periods"));
    snd_pcm_ioplug_set_param_list(&card->io, SND_PCM_IOPLUG_HW_PERIODS, 1, &periods);
    *pcmp = card->io.pcm;
    return 0;
}

SND_PCM_PLUGIN_SYMBOL(testcard);
