// Chooses and words the changes that could take most off a step, or off the run.
#include "tool/analyse/offers.h"
#include "tool/base/text.h"
#include "tool/model/names.h"

#include <math.h>
#include <string.h>

// A saving below this share of the time is not worth anyone's.
static const double LEAST_SHARE = 0.01;

// A kernel's saving is all of its time above its floor, of which tuning seldom gains more than
// this. The others are what the change would bring.
static const double LIKELY_KERNEL_GAIN = 0.25;

// A vendor's kernel is tuned already, and its user can change only its shapes and types.
static const double LIKELY_VENDOR_GAIN = 0.125;

// A kernel at its roof is worth a mention from this share of the time.
static const double HOT_SHARE = 0.05;

// A saving leaves out the floor, which a bound on bytes puts too high. From this share that shows.
static const double TELLING_FLOOR_SHARE = 0.1;

// A change is left out for a narrower one that brings this much of its saving.
static const double NEARLY_ALL = 0.75;

static struct gt_shown show_times(double count) {
    struct gt_shown shown = {"once"};
    if (count >= 1.5 && count < 2.5)
        snprintf(shown.text, sizeof shown.text, "twice");
    else if (count < 0.95)
        snprintf(shown.text, sizeof shown.text, "%.2g times", count);
    else if (count >= 1.5)
        snprintf(shown.text, sizeof shown.text, "%.24s times",
                 gt_show_count(gt_whole_ns(count)).text);
    return shown;
}

static char *word_idle_code(const struct gt_trace *trace, const struct gt_offer *offer,
                            const char *time, const char *unit) {
    static const char *const remedies[GT_ACTIVITY_COUNT] = {
        "", " gc.freeze() after start-up keeps collections short.",
        " A DataLoader's num_workers runs it in other processes.",
        " Shapes that keep changing cause it."};
    return gt_format("The GPU idles %s %s while the host is there.%s", time, unit,
                     remedies[gt_facts_of(trace, offer->stack)->activity]);
}

static char *word_evidence(const struct gt_trace *trace, const struct gt_offer *offer,
                           enum gt_bound bound, const char *unit) {
    struct gt_shown times = show_times(offer->count),
                    count = gt_show_count(gt_whole_ns(offer->count));
    struct gt_shown all = gt_show_duration(gt_whole_ns(offer->time_ns));
    struct gt_shown each = gt_show_duration(gt_whole_ns(offer->time_ns / offer->count));
    switch (offer->form) {
    case GT_OFFER_WAIT:
        return gt_format(
            "It comes %s %s; the GPU runs dry for %s around it.%s", times.text, unit, all.text,
            offer->is_one_commit ? " Each step is encoded whole before its one commit; commit the "
                                   "first dispatches early, so that they run meanwhile."
                                 : "");
    case GT_OFFER_SYNCS:
        return gt_format("The host waits %s %s, which rules out replaying its launches.",
                         times.text, unit);
    case GT_OFFER_BATCH:
    case GT_OFFER_FEWER:
        return gt_format("%s commits %s, and the GPU idles %s for each.", count.text, unit,
                         each.text);
    case GT_OFFER_EAGER:
        return gt_format("It is replayed already, with %s launches %s beside it.", count.text,
                         unit);
    case GT_OFFER_HOST:
        if (offer->time_ns < offer->saving_ns / 4)
            return gt_strdup("It lies in many stretches between the GPU calls.");
        return gt_format("The GPU idles %s %s %s%s.", all.text, unit,
                         offer->kernel ? "before " : "once its work is done",
                         gt_brief(offer->kernel ? offer->kernel : "").text);
    case GT_OFFER_CODE:
        return word_idle_code(trace, offer, all.text, unit);
    case GT_OFFER_ALLOCATION:
        return gt_format(
            "The GPU idles %s %s while the driver allocates and frees, as it does after "
            "empty_cache().",
            all.text, unit);
    case GT_OFFER_LOADING:
        return gt_format("The GPU idles %s %s while the driver loads or compiles.", all.text, unit);
    case GT_OFFER_SPLIT:
        return gt_format("Kernels with no times of their own take %s %s; `gputally record "
                         "--split-encoders` times each.",
                         all.text, unit);
    case GT_OFFER_FUSE:
        return gt_format("It comes %s %s, and its kernels average %s.", times.text, unit,
                         each.text);
    default:
        // Where several kernels are listed, repeating each one's saving can overfill the screen.
        if (bound == GT_BOUND_GPU &&
            strcmp(all.text, gt_show_duration(gt_whole_ns(offer->saving_ns)).text) == 0)
            return gt_format("It runs %s %s.", times.text, unit);
        return gt_format("It runs %s %s, for %s in all.", times.text, unit, all.text);
    }
}

static bool is_at_roof(const struct gt_offer *offer) {
    return offer->roofline && offer->roofline->is_at_roof;
}

static void append_roof(char **evidence, const struct gt_roofline *roofline) {
    if (!roofline || isnan(roofline->share))
        return;
    gt_append(evidence, " It reaches %s%s of %s", roofline->is_share_bound ? "at most " : "",
              gt_show_roof_share(roofline).text,
              isnan(roofline->flops) ? "the memory roof" : "its roof");
    if (roofline->bottleneck &&
        !(roofline->is_share_bound && roofline->bottleneck == GT_BOTTLENECK_MEMORY))
        gt_append(evidence, ", limited by %s", gt_bottleneck_name(roofline->bottleneck));
    gt_append(evidence, ".");
    if (roofline->is_share_bound && roofline->share >= TELLING_FLOOR_SHARE)
        gt_append(evidence, " More can be saved if it moves fewer bytes.");
}

// Names the hottest kernel that is at its roof, or that a bound says may be.
static char *word_roofs(const struct gt_adviser *adviser, double least_ns, const char *unit) {
    const struct gt_offer *hottest = NULL;
    size_t count = 0;
    GT_EACH (each, &adviser->offers) {
        if (!each->roofline || !gt_is_near_roof(each->roofline) || each->time_ns < least_ns)
            continue;
        count += is_at_roof(each);
        hottest = hottest && hottest->time_ns >= each->time_ns ? hottest : each;
    }
    if (!hottest)
        return NULL;
    const struct gt_roofline *roofline = hottest->roofline;
    char *text =
        gt_format("%s takes %s %s, at %s%s of %s roof. %s", gt_brief(hottest->kernel).text,
                  gt_show_duration(gt_whole_ns(hottest->time_ns)).text, unit,
                  roofline->is_share_bound ? "most " : "", gt_show_roof_share(roofline).text,
                  roofline->bottleneck == GT_BOTTLENECK_ARITHMETIC ? "the arithmetic"
                  : roofline->bottleneck == GT_BOTTLENECK_MEMORY   ? "the memory"
                                                                   : "its",
                  roofline->is_at_roof        ? "Only less work will help"
                  : !roofline->is_share_bound ? "In most of its shapes, only less work will help"
                  : roofline->is_bound ? "If it does move all those bytes, only less work will help"
                                       : "Unless a cache serves it, only less work will help");
    count -= is_at_roof(hottest);
    if (count)
        gt_append(&text, ", as with %zu more hot kernel%s", count, gt_plural((int64_t)count));
    gt_append(&text, ".");
    return text;
}

// Gives an offer's line, where its title has not.
static void append_line(char **evidence, const struct gt_report *report,
                        const struct gt_offer *offer) {
    static const char *const leads[] = {[GT_OFFER_SYNCS] = "The commonest is at",
                                        [GT_OFFER_BATCH] = "The model is called at",
                                        [GT_OFFER_CODE] = "The longest line is",
                                        [GT_OFFER_FUSE] = "See",
                                        [GT_OFFER_WORK] = "Its busiest line is",
                                        [GT_OFFER_COPY] = "Its busiest line is",
                                        [GT_OFFER_SPLIT] = NULL};
    char *location = gt_frame_location(report->trace, gt_place_of(report->trace, offer->stack));
    if (*location && leads[offer->form] && !strstr(offer->title, location))
        gt_append(evidence, " %s %s.", leads[offer->form], location);
    free(location);
}

// Whether the first change would also bring what the second does, or hide its cost.
static bool covers(enum gt_offer_form broad, enum gt_offer_form narrow) {
    bool is_cause =
        narrow == GT_OFFER_CODE || narrow == GT_OFFER_ALLOCATION || narrow == GT_OFFER_LOADING;
    return (broad == GT_OFFER_WAIT && is_cause) ||
           (broad == GT_OFFER_HOST && (narrow == GT_OFFER_CODE || narrow == GT_OFFER_WAIT)) ||
           (broad == GT_OFFER_SYNCS && narrow == GT_OFFER_WAIT);
}

static bool is_needless(const struct gt_adviser *adviser, const struct gt_offer *broad) {
    GT_EACH (narrow, &adviser->offers)
        if (covers(broad->form, narrow->form) &&
            narrow->saving_ns >= NEARLY_ALL * broad->saving_ns &&
            (narrow->saving_ns <= broad->saving_ns || broad->form != GT_OFFER_WAIT))
            return true;
    return false;
}

static bool is_work(const struct gt_offer *offer) {
    return offer->form == GT_OFFER_WORK || offer->form == GT_OFFER_COPY ||
           offer->form == GT_OFFER_SPLIT;
}

// Where the GPU is the limit and its kernels have no times, finding those comes before all else.
static double likely_share(const struct gt_offer *offer, enum gt_bound bound) {
    bool is_next_step = offer->form == GT_OFFER_SPLIT && bound == GT_BOUND_GPU;
    if (!is_work(offer) || is_next_step)
        return 1;
    return offer->kernel && gt_is_vendor_kernel(offer->kernel) ? LIKELY_VENDOR_GAIN
                                                               : LIKELY_KERNEL_GAIN;
}

struct choice {
    struct gt_offer *items[GT_SUGGESTION_LIMIT];
    size_t count;
};

static bool is_chosen(const struct choice *choice, const struct gt_offer *offer) {
    GT_EACH (each, choice)
        if (*each == offer)
            return true;
    return false;
}

// They go by likely gain until one is not the GPU's work, and then by saving. None saves more than
// the first, unless the GPU is the limit.
static struct gt_offer *next_offer(const struct gt_adviser *adviser, const struct choice *choice,
                                   enum gt_bound bound, double least_ns, bool wants_work) {
    struct gt_offer *best = NULL;
    double best_ns = 0;
    double most_ns =
        choice->count && bound != GT_BOUND_GPU ? choice->items[0]->saving_ns : INFINITY;
    bool is_all_work = true;
    GT_EACH (each, choice)
        is_all_work &= is_work(*each);
    bool skips_work = false; // with the hottest kernel passed over, a lesser one would mislead
    GT_EACH (each, &adviser->offers)
        skips_work |= each->title && is_work(each) && each->saving_ns > most_ns;
    GT_EACH (each, &adviser->offers) {
        double gain_ns = each->saving_ns * (is_all_work ? likely_share(each, bound) : 1);
        if (each->title && !is_chosen(choice, each) &&
            (is_work(each) ? !skips_work : !wants_work) && each->saving_ns >= least_ns &&
            each->saving_ns <= most_ns && gain_ns > best_ns && !is_needless(adviser, each)) {
            best = each;
            best_ns = gain_ns;
        }
    }
    return best;
}

// Where the GPU is the limit its work always has a place.
static struct choice choose_offers(const struct gt_adviser *adviser, enum gt_bound bound,
                                   double least_ns) {
    struct choice choice = {0};
    bool lacks_work = bound == GT_BOUND_GPU;
    while (choice.count < GT_SUGGESTION_LIMIT) {
        bool wants_work = lacks_work && choice.count + 1 == GT_SUGGESTION_LIMIT;
        struct gt_offer *best = next_offer(adviser, &choice, bound, least_ns, wants_work);
        if (!best && wants_work)
            best = next_offer(adviser, &choice, bound, least_ns, false);
        if (!best)
            break;
        lacks_work &= !is_work(best);
        choice.items[choice.count++] = best;
    }
    return choice;
}

// Moves the best offers into the verdict, and drops the others.
static void choose(struct gt_adviser *adviser, struct gt_verdict *verdict, const char *unit) {
    static const enum gt_suggestion_kind kinds[] = {
        GT_SUGGEST_WAIT,   GT_SUGGEST_WAIT, GT_SUGGEST_BATCH,      GT_SUGGEST_HOST,
        GT_SUGGEST_HOST,   GT_SUGGEST_HOST, GT_SUGGEST_HOST,       GT_SUGGEST_FUSE,
        GT_SUGGEST_KERNEL, GT_SUGGEST_COPY, GT_SUGGEST_ALLOCATION, GT_SUGGEST_LOADING,
        GT_SUGGEST_KERNEL};
    double least_ns = fmax(LEAST_SHARE * (double)verdict->wall_ns, 1);
    verdict->at_roof = word_roofs(adviser, HOT_SHARE * (double)verdict->wall_ns, unit);
    GT_EACH (each, &adviser->offers)
        each->saving_ns = is_at_roof(each) ? 0 : each->saving_ns;
    struct choice choice = choose_offers(adviser, verdict->bound, least_ns);
    for (size_t i = 0; i < choice.count; i++) {
        struct gt_offer *best = choice.items[i];
        char *evidence = word_evidence(adviser->report->trace, best, verdict->bound, unit);
        append_roof(&evidence, best->roofline);
        append_line(&evidence, adviser->report, best);
        verdict->suggestions[verdict->suggestion_count++] = (struct gt_suggestion){
            .kind = kinds[best->form],
            .title = best->title,
            .evidence = evidence,
            .kernel = best->form == GT_OFFER_HOST ? NULL : best->kernel,
            .stack = best->stack,
            .saving_ns = GT_MIN(gt_whole_ns(best->saving_ns), verdict->wall_ns)};
        best->title = NULL;
    }
    GT_EACH (each, &adviser->offers)
        free(each->title);
    GT_VEC_FREE(&adviser->offers);
    gt_intern_free(&adviser->titles);
    gt_map_free(&adviser->pauses_ns);
}

static void suggest_for_step(const struct gt_report *report, const struct gt_analysis *main,
                             const struct gt_selection *selection) {
    if (!selection->median_step)
        return;
    // Means hold the slow steps too, which the median step's figures must not.
    double busy_ns = (double)selection->verdict->parts_ns[GT_PART_BUSY];
    struct gt_adviser adviser = {report,
                                 main,
                                 .selection = selection,
                                 .split = &selection->split,
                                 .step_count = 1,
                                 .idle_scale = selection->idle_scale,
                                 .work_scale =
                                     fmin(1, busy_ns / fmax(selection->summary->busy_ns.mean, 1))};
    gt_offer_all(&adviser);
    choose(&adviser, selection->verdict,
           main->result->steps.source == GT_STEPS_RUN ? "in the run" : "a step");
}

void gt_suggest(const struct gt_report *report, const struct gt_analysis *main) {
    suggest_for_step(report, main, &main->steady);
    struct gt_adviser adviser = {report, main, .work_scale = 1};
    GT_EACH_KIND (kind, main) {
        suggest_for_step(report, main, kind);
        if (!kind->median_step || !main->result->run.verdict.bound || !gt_is_in_run(main, kind))
            continue;
        adviser.selection = kind;
        adviser.split = &kind->whole_split;
        adviser.step_count = (double)kind->count;
        adviser.idle_scale = gt_run_weight(kind);
        gt_offer_all(&adviser);
    }
    choose(&adviser, &main->result->run.verdict, "in the run");
}
