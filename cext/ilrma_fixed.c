/* ILRMA in integers. The caller scales each frame to a peak of 1 and keeps the variances near or under 1.
 *
 *   mixture x               Q30        sources y            Q24, saturating at ±128
 *   bases t, activations v  Q28        powers p, variances  Q25, saturating at 64
 *   covariances U           Q22 in 64 bits
 *   matrix W                each row is mantissas under 2²⁷ and then one exponent e: W = mantissa / 2ᵉ
 */
#include "ilrma_fixed.h"

#include "ilrma_fixed_model.h"
#include "ilrma_fixed_projection.h"
#include "ilrma_fixed_sources.h"
