// Comes last in the program: the entry points. GROUP is the number of threads in a work-group.

// A kernel argument cannot point into a buffer, so each field is a buffer and an offset in bytes.
typedef struct {
    long in[HS_INPUTS], out[HS_OUTPUTS];
} offsets;

#define IN(n) __global const char *restrict in##n
#define OUT(n) __global char *restrict out##n
#define PARAMETERS                                                                                 \
    const hs_arguments given, const offsets at, const int sum_count, __global double *partial,     \
        IN(0), IN(1), IN(2), IN(3), IN(4), IN(5), IN(6), OUT(0), OUT(1), OUT(2), OUT(3)
#define FIELD(kind, n) kind##n + at.kind[n]
#define OPERANDS                                                                                   \
    {{FIELD(in, 0), FIELD(in, 1), FIELD(in, 2), FIELD(in, 3), FIELD(in, 4), FIELD(in, 5),          \
      FIELD(in, 6)},                                                                               \
     {FIELD(out, 0), FIELD(out, 1), FIELD(out, 2), FIELD(out, 3)}}

#define ENTRY __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// Leaves in tree[n GROUP] the total of the group's values[n], for each n below `count`.
HS_INLINE void add_up(__local double *tree, const double *values, int count) {
    const int member = get_local_id(0);
    for (int n = 0; n < count; n++)
        tree[n * GROUP + member] = values[n];
    for (int distance = GROUP / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int n = 0; n < count && member < distance; n++)
            tree[n * GROUP + member] += tree[n * GROUP + member + distance];
    }
}

// Each group leaves its sums in `partial`.
#define DEFINE_ENTRY(name, walk, dimensions, count)                                                \
    ENTRY name(PARAMETERS) {                                                                       \
        __local double tree[((count) > 0 ? (count) : 1) * GROUP];                                  \
        const hs_arguments args = given;                                                           \
        const hs_operands fields = OPERANDS;                                                       \
        double sums[HS_KERNEL_SUMS] = {0};                                                         \
        const hs_thread thread = {GROUP > 1, dimensions, get_group_id(0), get_local_id(0), sums};  \
        walk(&args, &fields, thread);                                                              \
        if ((count) == 0 || sum_count == 0)                                                        \
            return;                                                                                \
        add_up(tree, sums, count);                                                                 \
        for (int n = 0; n < (count) && thread.member == 0; n++)                                    \
            partial[n * args.threads.groups + thread.group] = tree[n * GROUP];                     \
    }

// A CPU's compiler takes a large part of a second for each entry, so there one entry serves all.
#if GROUP > 1
#define DEFINE_ENTRIES(name, function, sums, rows, flags)                                          \
    DEFINE_ENTRY(name##_2D, hs_walk_##name, 2, sums)                                               \
    DEFINE_ENTRY(name##_3D, hs_walk_##name, 3, sums)
HS_KERNELS(DEFINE_ENTRIES)
#else
DEFINE_ENTRY(ANY, hs_walk, args.dims, HS_KERNEL_SUMS)
#endif

// Group n adds the partial sums of a launch to sum n.
ENTRY FINISH(__global const double *partial, const int groups, __global char *sums, const long at) {
    __local double tree[GROUP];
    const int n = get_group_id(0);
    double sum = 0;
    for (int group = get_local_id(0); group < groups; group += GROUP)
        sum += partial[n * groups + group];
    add_up(tree, &sum, 1);
    if (get_local_id(0) == 0)
        ((__global double *)(sums + at))[n] += tree[0];
}
