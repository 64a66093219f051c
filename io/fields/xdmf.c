// XDMF version 2, which both ParaView and VisIt read.
#include "io/fields/xdmf.h"

#include "io/fields/problem.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define OPENING                                                                                    \
    "<?xml version=\"1.0\"?>\n<Xdmf Version=\"2.0\">\n<Domain>\n<Grid Name=\"heatscale\""

const hs_file_kind hs_xdmf_kind = {.noun = "description of heatscale's fields",
                                   .starts = {OPENING "*"}};

typedef struct {
    FILE *out;
    const char *data_file;
    hs_box mesh;
    int dims;
} document;

// The cells along each axis, plus `extra`, slowest axis first.
static void print_shape(const document *xml, int extra) {
    for (int d = xml->dims - 1; d >= 0; d--)
        fprintf(xml->out, "%" PRId64 "%s", xml->mesh.hi[d] + extra, d ? " " : "");
}

// The rest of a DataItem, from the end of its Dimensions.
static void print_source(const document *xml, const char *group, const char *name) {
    fputs("\" NumberType=\"Float\" Precision=\"8\" Format=\"HDF\">", xml->out);
    for (const char *c = xml->data_file; *c; c++)
        fprintf(xml->out, strchr("<>&", *c) ? "&#%d;" : "%c", *c);
    fprintf(xml->out, ":%s/%s</DataItem>\n", group, name);
}

static void print_mesh(const document *xml) {
    fprintf(xml->out, "  <Topology TopologyType=\"%dDRectMesh\" Dimensions=\"", xml->dims);
    print_shape(xml, 1);
    fprintf(xml->out, "\"/>\n  <Geometry GeometryType=\"%.*s\">\n", 2 * xml->dims, "VXVYVZ");
    for (int d = 0; d < xml->dims; d++) {
        fprintf(xml->out, "   <DataItem Dimensions=\"%" PRId64, xml->mesh.hi[d] + 1);
        print_source(xml, "/mesh", (char[]){"xyz"[d], '\0'});
    }
    fputs("  </Geometry>\n", xml->out);
}

static void print_step(const document *xml, hs_stored_step step, const char *group) {
    fprintf(xml->out, " <Grid Name=\"mesh\" GridType=\"Uniform\">\n  <Time Value=\"%.15g\"/>\n",
            step.time);
    print_mesh(xml);
    for (int field = 0; field < HS_STORED_FIELDS; field++) {
        fprintf(xml->out, "  <Attribute Name=\"%s\" AttributeType=\"Scalar\" Center=\"Cell\">\n",
                hs_field_names[field]);
        fputs("   <DataItem Dimensions=\"", xml->out);
        print_shape(xml, 0);
        print_source(xml, group, hs_field_names[field]);
        fputs("  </Attribute>\n", xml->out);
    }
    fputs(" </Grid>\n", xml->out);
}

bool hs_xdmf_write(const char *path, const hs_fields_file *file, hs_error *error) {
    char *text;
    size_t length;
    const char *slash = strrchr(file->options.path, '/');
    const hs_problem *problem = file->options.problem;
    const document xml = {open_memstream(&text, &length), slash ? slash + 1 : file->options.path,
                          hs_fields_mesh(problem), problem->dims};
    if (!xml.out)
        hs_die("out of memory for %s", path);
    fputs(OPENING " GridType=\"Collection\" CollectionType=\"Temporal\">\n", xml.out);
    for (size_t i = 0; i < file->step_count; i++) {
        // A lone step is read from the root, where its successor will be too.
        char group[32] = "";
        if (file->options.series)
            snprintf(group, sizeof group, "/steps/" HS_STEP_NAME, file->steps[i].step);
        print_step(&xml, file->steps[i], group);
    }
    fputs("</Grid>\n</Domain>\n</Xdmf>\n", xml.out);
    if (fclose(xml.out))
        hs_die("out of memory for %s", path);
    FILE *written = hs_file_replace(path, text, error);
    free(text);
    return written && hs_file_close(written, path, error);
}
