// The instructions at which threads wait for each other: barriers, shuffles and votes.
#include "../instruction.h"

namespace ptx {

static Action waiting(Thread::State state, Operand members, Operand offer, Resumption resumption) {
  return [=](Thread &t) {
    t.state = state;
    t.members = t.read(members);
    t.offer = t.read(offer);
    t.resumption = &resumption;
  };
}

// Only barriers of the whole block, which name no number of threads.
static Action barrier(Instruction &in) {
  in.ignore({"cta", "aligned"});
  if (in.has("sync") && in.words.size() == 1) {
    if (in.has("warp")) return waiting(Thread::AT_WARP, in.at(0), {}, nullptr);
    return waiting(Thread::AT_BARRIER, {}, {}, nullptr);
  }
  if (!in.has("red") || in.words.size() != 3) in.refuse();
  in.ignore({"or"});
  auto reduce = [d = in.at(0), all = in.has("and"), counts = in.has("popc")](Thread &t,
                                                                             const Group &group) {
    size_t yes = 0;
    for (Thread *each : group) yes += each->offer & 1;
    t.write(d, counts ? yes : all ? yes == group.size() : yes > 0);
  };
  return waiting(Thread::AT_BARRIER, {}, in.at(2), reduce);
}

static Action shuffle(Instruction &in) {
  enum Way { BELOW, ABOVE, BUTTERFLY, INDEX };
  in.ignore({"idx"});
  Way way = in.has("up") ? BELOW : in.has("down") ? ABOVE : in.has("bfly") ? BUTTERFLY : INDEX;
  auto take = [way, to = in.destinations(), b = in.at(2), c = in.at(3)](Thread &t,
                                                                        const Group &group) {
    int lane = t.lane;
    int by = t.read(b) & 31;
    int segment = t.read(c) >> 8 & 31;
    int limit = (lane & segment) | (t.read(c) & 31 & ~segment);
    int from = way == BELOW       ? lane - by
               : way == ABOVE     ? lane + by
               : way == BUTTERFLY ? lane ^ by
                                  : (lane & segment) | (by & ~segment);
    bool is_valid = way == BELOW ? from >= limit : from <= limit;
    // What a lane gives that takes no part is undefined.
    t.write(to.first, !is_valid ? t.offer : group[from] ? group[from]->offer : 0);
    t.write(to.second, is_valid);
  };
  return waiting(Thread::AT_WARP, in.at(4), in.at(1), take);
}

static Action vote(Instruction &in, Operand members, Operand offer) {
  enum Question { ALL, ANY, UNIFORM, BALLOT };
  in.ignore({"ballot"});
  Question question = in.has("all") ? ALL : in.has("any") ? ANY : in.has("uni") ? UNIFORM : BALLOT;
  auto count = [question, d = in.at(0)](Thread &t, const Group &group) {
    u32 yes = 0;
    u32 no = 0;
    for (Thread *each : group)
      if (each) (each->offer & 1 ? yes : no) |= 1u << each->lane;
    if (question == ALL) t.write(d, !no);
    if (question == ANY) t.write(d, yes != 0);
    if (question == UNIFORM) t.write(d, !yes || !no);
    if (question == BALLOT) t.write(d, yes);
  };
  return waiting(Thread::AT_WARP, members, offer, count);
}

static Action reduction(Instruction &in) {
  auto reduce = [d = in.at(0), combine = combiner(in)](Thread &t, const Group &group) {
    u64 result = t.offer;
    for (Thread *each : group)
      if (each && each != &t) result = combine(result, each->offer, 0);
    t.write(d, result);
  };
  return waiting(Thread::AT_WARP, in.at(2), in.at(1), reduce);
}

Action decode_collective(Instruction &in) {
  if (in.name == "bar" || in.name == "barrier") return barrier(in);
  if (in.name == "shfl" && in.has("sync")) return shuffle(in);
  if (in.name == "vote" && in.has("sync")) return vote(in, in.at(2), in.at(1));
  if (in.name == "activemask") return vote(in, {}, {ZERO, 1});
  if (in.name == "redux" && in.has("sync")) return reduction(in);
  return nullptr;
}

}  // namespace ptx
