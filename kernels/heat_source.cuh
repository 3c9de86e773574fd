// A user's source term for heat.cu: a ring of seven burners. It is plain enough for the host too.

extern "C" __device__ float heat_source(float x, float y) {
  const float radius = hypotf(x - 0.5F, y - 0.5F);
  const float angle = atan2f(y - 0.5F, x - 0.5F);
  const float off_ring = (radius - 0.3F) * 25.0F;
  return expf(-off_ring * off_ring) * fmaxf(cosf(7.0F * angle), 0.0F);
}
