// heatscale-bind: a launcher starts it unbound, once a rank. It takes that rank's CPUs and GPU from
// the node's topology and then becomes the program, so binding is the same under every launcher.
#include "base/error.h"
#include "machine/bind/print.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: LAUNCHER heatscale-bind [OPTION]... -- PROGRAM [ARGUMENT]...\n"
    "       heatscale-bind [OPTION]... --print shape|map|xml|synthetic\n"
    "Binds a rank and its OpenMP threads by the node's topology, then runs PROGRAM.\n"
    "The launcher must leave its ranks unbound.\n\n"
    "  --ranks R             ranks on each node (1)\n"
    "  --threads T           threads of each rank (1)\n"
    "  --placement P         packed (the default) or spread\n"
    "  --smt N               workers on each core (1)\n"
    "  --gpus N              the node has N GPUs: give each rank one, and cores near it\n"
    "  --rank-from A,B       the first of these variables that is set, modulo R, is the\n"
    "                        rank on this node (by default, those of the known launchers)\n"
    "  --within CPUS         keep to a list of CPUs such as 0-3,8, as well as to the mask\n"
    "  --cores N             keep to the first N cores\n"
    "  --expect S,N,L,C      refuse a node with other numbers of sockets, NUMA domains,\n"
    "                        L3 caches and cores; 0 stands for any\n"
    "  --print WHAT          print the node or the workers' places, and run nothing\n"
    "  --topology T          print for this hwloc XML file (a path with a /) or synthetic string\n";

// Slurm's comes last: the ranks of other launchers inherit it from the batch script.
static const char known_ranks[] =
    "OMPI_COMM_WORLD_LOCAL_RANK,MPI_LOCALRANKID,PALS_LOCAL_RANKID,FLUX_TASK_LOCAL_ID,"
    "JSM_NAMESPACE_LOCAL_RANK,ALPS_APP_PE,SLURM_LOCALID";

enum { MOST = 1 << 14 }; // of anything on a node

typedef struct {
    hs_node_source source;
    hs_map_request request;
    int ranks, threads;
    const char *rank_from, *expect, *print;
} options;

static _Noreturn void refuse(const char *subject, const char *wanted, const char *given) {
    fprintf(stderr, "heatscale: %s must be %s, not '%s'\n", subject, wanted, given);
    exit(HS_EXIT_INPUT);
}

static int count_in(const char *option, const char *text) {
    char *end;
    const long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > MOST)
        refuse(option, "a whole number from 1 to 16384", text);
    return (int)number;
}

static void set_option(options *given, int letter, const char *value) {
    switch (letter) {
    case 'r':
        given->ranks = count_in("--ranks", value);
        break;
    case 't':
        given->threads = count_in("--threads", value);
        break;
    case 's':
        given->request.smt = count_in("--smt", value);
        break;
    case 'g':
        given->request.gpus = count_in("--gpus", value);
        break;
    case 'c':
        given->source.cores = count_in("--cores", value);
        break;
    case 'f':
        given->rank_from = value;
        break;
    case 'w':
        given->source.within = value;
        break;
    case 'T':
        given->source.topology = value;
        break;
    case 'e':
        given->expect = value;
        break;
    case 'P':
        given->print = value;
        break;
    case 'p':
        given->request.spread = strcmp(value, "spread") == 0;
        if (!given->request.spread && strcmp(value, "packed") != 0)
            refuse("--placement", "packed or spread", value);
        break;
    case 'h':
        fputs(usage, stdout);
        exit(HS_EXIT_OK);
    default:
        exit(HS_EXIT_INPUT); // getopt has said why
    }
}

static options parse(int argc, char **argv) {
    static const struct option known[] = {{"ranks", 1, NULL, 'r'},
                                          {"threads", 1, NULL, 't'},
                                          {"placement", 1, NULL, 'p'},
                                          {"smt", 1, NULL, 's'},
                                          {"gpus", 1, NULL, 'g'},
                                          {"cores", 1, NULL, 'c'},
                                          {"rank-from", 1, NULL, 'f'},
                                          {"within", 1, NULL, 'w'},
                                          {"topology", 1, NULL, 'T'},
                                          {"expect", 1, NULL, 'e'},
                                          {"print", 1, NULL, 'P'},
                                          {"help", 0, NULL, 'h'},
                                          {0}};
    options given = {.request.smt = 1, .ranks = 1, .threads = 1, .rank_from = known_ranks};
    for (int letter; (letter = getopt_long(argc, argv, "+", known, NULL)) != -1;)
        set_option(&given, letter, optarg);
    given.request.workers = given.ranks * given.threads;
    given.source.gpus = given.request.gpus || (given.print && strcmp(given.print, "map") != 0);
    if (given.print ? optind < argc : optind == argc || given.source.topology) {
        fputs(usage, stderr);
        exit(HS_EXIT_INPUT);
    }
    return given;
}

static void check_shape(const hs_node *node, const char *expected) {
    const int found[] = {hs_node_count(node, HS_SOCKET), hs_node_count(node, HS_NUMA),
                         hs_node_count(node, HS_L3), node->cores};
    static const char *const nouns[] = {"sockets", "NUMA domains", "L3 caches", "cores"};
    char host[256] = "", *end;
    gethostname(host, sizeof host - 1);
    const char *at = expected;
    for (int n = 0; n < 4; n++, at = end + 1) {
        const long wanted = strtol(at, &end, 10);
        if (end == at || *end != (n < 3 ? ',' : '\0'))
            refuse("--expect", "four numbers, as in 2,8,16,128", expected);
        if (wanted && wanted != found[n])
            hs_die("the machine's topology has %ld %s, but a rank on %s may use %d", wanted,
                   nouns[n], host, found[n]);
    }
}

static int local_rank(const options *given) {
    if (given->ranks == 1)
        return 0;
    const char *value = NULL;
    char *names = strdup(given->rank_from), *rest = names, *end;
    while (rest && !value)
        value = getenv(strsep(&rest, ","));
    free(names);
    const long rank = value ? strtol(value, &end, 10) : -1;
    if (rank < 0 || end == value || *end)
        hs_die("the launcher gave no rank in %s; name its variable as the machine's local_rank",
               given->rank_from);
    return (int)(rank % given->ranks);
}

// A variable that is written as a stream.
typedef struct {
    FILE *stream;
    char *text;
    size_t length;
} variable;

static void begin_variable(variable *value) {
    if (!(value->stream = open_memstream(&value->text, &value->length)))
        hs_die("out of memory: a variable");
}

static void export_variable(variable *value, const char *name) {
    fclose(value->stream);
    setenv(name, value->text, true);
    free(value->text);
}

static void export_number(const char *name, int number) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    setenv(name, text, true);
}

// Each place is spelt out. A runtime orders OMP_PLACES=cores by the kernel's numbers, which can
// alternate between NUMA domains.
static void export_places(const hs_place *own, int threads) {
    variable places;
    begin_variable(&places);
    for (int thread = 0; thread < threads; thread++) {
        const char *before = thread ? ",{" : "{";
        for (int cpu = -1; (cpu = hwloc_bitmap_next(own[thread].cpus, cpu)) >= 0; before = ",")
            fprintf(places.stream, "%s%d", before, cpu);
        fputc('}', places.stream);
    }
    export_variable(&places, "OMP_PLACES");
    export_number("OMP_NUM_THREADS", threads);
    setenv("OMP_PROC_BIND", "close", true);
    setenv("OMP_DYNAMIC", "false", true);
}

// How the variable that is in force names GPU `index`: by another number, or by its UUID.
static void print_gpu_name(FILE *stream, const char *visible, int index) {
    for (int n = 0; visible && n < index; n++)
        if ((visible = strchr(visible, ',')))
            visible++;
    if (visible)
        fprintf(stream, "%.*s", (int)strcspn(visible, ","), visible);
    else
        fprintf(stream, "%d", index);
}

// Every rank sees all the GPUs in use, and takes them in turn. Hiding the others' GPUs from a rank
// would stop MPI from copying between them directly.
static void export_gpus(const hs_place *map, int in_use, int worker) {
    variable visible;
    begin_variable(&visible);
    for (int n = 0; n < in_use; n++) {
        fputs(n ? "," : "", visible.stream);
        print_gpu_name(visible.stream, getenv("CUDA_VISIBLE_DEVICES"), map[n].gpu);
    }
    export_variable(&visible, "CUDA_VISIBLE_DEVICES");
    export_number("HEATSCALE_GPU", worker % in_use);
}

static void bind_rank(const hs_node *node, const options *given, const hs_place *map) {
    const int first = local_rank(given) * given->threads;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    for (int thread = 0; thread < given->threads; thread++)
        hwloc_bitmap_or(cpus, cpus, map[first + thread].cpus);
    if (hwloc_set_cpubind(node->topology, cpus, HWLOC_CPUBIND_THREAD))
        hs_die("a rank cannot be bound to its CPUs: %s", strerror(errno));
    hwloc_bitmap_free(cpus);
    export_places(&map[first], given->threads);
    // MVAPICH would bind the rank anew in MPI_Init.
    setenv("MV2_ENABLE_AFFINITY", "0", true);
    setenv("MVP_ENABLE_AFFINITY", "0", true);
    if (given->request.gpus)
        export_gpus(map, hs_map_gpus_in_use(&given->request), first);
}

int main(int argc, char **argv) {
    const options given = parse(argc, argv);
    hs_node node = hs_node_open(&given.source);
    if (given.expect)
        check_shape(&node, given.expect);
    hs_place *map = hs_map_make(&node, &given.request);
    if (!given.print)
        bind_rank(&node, &given, map);
    else if (strcmp(given.print, "shape") == 0)
        hs_print_shape(&node);
    else if (strcmp(given.print, "map") == 0)
        hs_print_map(&node, map, given.request.workers);
    else if (strcmp(given.print, "xml") == 0)
        hs_print_xml(&node);
    else if (strcmp(given.print, "synthetic") == 0)
        hs_print_synthetic(&node);
    else
        refuse("--print", "shape, map, xml or synthetic", given.print);
    hs_map_free(map, given.request.workers);
    hs_node_close(&node);
    if (given.print)
        return fflush(stdout) ? HS_EXIT_MACHINE : HS_EXIT_OK;
    execvp(argv[optind], &argv[optind]);
    hs_die("cannot run %s: %s", argv[optind], strerror(errno));
}
