/* The layers' gradients, for training. On layers this narrow they are several times as fast as PyTorch's own. */
#pragma once

/* The gradient before the rectifier, for `frames` frames. It passes wherever the layer added to the output. */
INLINE void through_rectifier(const Convolution *layer, int frames, const float *input, int input_channels,
                              const float *output, const float *gradient, float *passed, Gradients to) {
    for (int frame = 0; frame < frames; frame++)
        for (int o = 0; o < layer->outputs; o++) {
            const int row = (frame * layer->outputs + o) * layer->width;
            const int skipped = layer->residual ? frame * input_channels * layer->width + layer->offsets[o] : 0;
            vf sum = splat(0);
            for (int at = 0; at < layer->positions; at += LANES) {
                vf slope = load(gradient + row + at), base = layer->residual ? load(input + skipped + at) : splat(0);
                if (layer->residual && to.input) store(to.input + skipped + at, load(to.input + skipped + at) + slope);
                if (layer->rectify) slope = choose(load(output + row + at) > base, slope, splat(0));
                store(passed + row + at, slope);
                sum += slope;
            }
            to.bias[o] += lane_sum(sum);
        }
}

/* Three terms by four outputs at a time. Past the last term it is repeated, and not stored. */
INLINE void weight_gradients(const Convolution *layer, int frames, const float *input, int input_channels,
                             const float *passed, float *to) {
    for (int first = 0; first < layer->outputs; first += 4)
        for (int term = 0; term < layer->terms; term += 3) {
            vf sums[3][4] = {0};
            for (int frame = 0; frame < frames; frame++) {
                const float *from[3], *slopes = passed + (frame * layer->outputs + first) * layer->width;
                UNROLL for (int t = 0; t < 3; t++)
                    from[t] = input + frame * input_channels * layer->width + layer->offsets[term + t < layer->terms ? term + t : term];
                for (int at = 0; at < layer->positions; at += LANES) {
                    vf x[3];
                    UNROLL for (int t = 0; t < 3; t++) x[t] = load(from[t] + at);
                    UNROLL for (int o = 0; o < 4; o++) {
                        vf slope = load(slopes + o * layer->width + at);
                        IN_REGISTER(slope);
                        UNROLL for (int t = 0; t < 3; t++) sums[t][o] += x[t] * slope;
                    }
                }
            }
            UNROLL for (int t = 0; t < 3; t++)
                if (term + t < layer->terms)
                    UNROLL for (int o = 0; o < 4; o++) to[(term + t) * layer->outputs + first + o] += lane_sum(sums[t][o]);
        }
}

/* One frame's, four terms at a time. What falls in the margins is of no use, and does no harm. */
INLINE void input_gradients(const Convolution *layer, const float *passed, float *to) {
    for (int term = 0; term < layer->terms; term += 4)
        for (int at = 0; at < layer->positions; at += VECTORS * LANES) {
            vf sums[4][VECTORS] = {0};
            for (int first = 0; first < layer->outputs; first += OUTPUT_GROUP) {
                const float *weights = layer->weights + first * layer->terms + term * OUTPUT_GROUP;
                const float *slopes = passed + first * layer->width + at;
                _Pragma("GCC unroll 1") for (int o = 0; o < OUTPUT_GROUP; o++, slopes += layer->width) {
                    vf slope[VECTORS];
                    UNROLL for (int v = 0; v < VECTORS; v++) slope[v] = load(slopes + v * LANES);
                    UNROLL for (int t = 0; t < 4; t++)
                        UNROLL for (int v = 0; v < VECTORS; v++) sums[t][v] += slope[v] * weights[t * OUTPUT_GROUP + o];
                }
            }
            UNROLL for (int t = 0; t < 4; t++) {
                float *row = to + layer->offsets[term + t] + at;
                UNROLL for (int v = 0; v < VECTORS; v++) store(row + v * LANES, load(row + v * LANES) + sums[t][v]);
            }
        }
}

void KERNEL(convolve_backward)(Convolution layer, int frames, const float *input, int input_channels,
                               const float *output, const float *gradient, float *scratch, Gradients to) {
    FLUSH_DENORMALS;
    const int input_frame = input_channels * layer.width, output_frame = layer.outputs * layer.width;
    for (int first = 0; first < frames; first += GRADIENT_FRAMES) {
        const int count = frames - first < GRADIENT_FRAMES ? frames - first : GRADIENT_FRAMES;
        const float *from = input + first * input_frame;
        const Gradients here = {to.input ? to.input + first * input_frame : NULL, to.weights, to.bias};
        through_rectifier(&layer, count, from, input_channels, output + first * output_frame,
                          gradient + first * output_frame, scratch, here);
        weight_gradients(&layer, count, from, input_channels, scratch, to.weights);
        if (to.input)
            for (int frame = 0; frame < count; frame++)
                input_gradients(&layer, scratch + frame * output_frame, here.input + frame * input_frame);
    }
}

/* `states` holds the state before each frame, and `fed_back` its product with the weights. */
void KERNEL(recur_backward)(int frames, int units, const float *drive, const float *fed_back, const float *states,
                            const float *transposed, const float *gradient, float *to_drive, float *to_fed_back) {
    FLUSH_DENORMALS;
    float later[units], kept[units];
    memset(later, 0, sizeof later);
    for (int frame = frames - 1; frame >= 0; frame--) {
        const int row = 3 * units * frame;
        for (int u = 0; u < units; u += LANES) {
            const Gates gates = gates_of(units, drive + row + u, fed_back + row + u);
            vf slope = load(gradient + frame * units + u) + load(later + u);
            vf to_fresh = slope * (1 - gates.keep) * (1 - gates.fresh * gates.fresh);
            vf to_keep = slope * (load(states + frame * units + u) - gates.fresh) * gates.keep * (1 - gates.keep);
            vf to_reset = to_fresh * load(fed_back + row + 2 * units + u) * gates.reset * (1 - gates.reset);
            const vf driven[3] = {to_reset, to_keep, to_fresh}, fed[3] = {to_reset, to_keep, to_fresh * gates.reset};
            UNROLL for (int gate = 0; gate < 3; gate++) {
                store(to_drive + row + gate * units + u, driven[gate]);
                store(to_fed_back + row + gate * units + u, fed[gate]);
            }
            store(kept + u, slope * gates.keep);
        }
        dense_frame((Dense){3 * units, units, transposed, kept}, to_fed_back + row, later);
    }
}
