// Branches and calls.
#include <cstring>

#include "../instruction.h"
#include "../module.h"

namespace ptx {

static void do_nothing(Thread &) {}

static Action call(Instruction &in) {
  bool has_results = in.words[0][0] == '(';
  Text name = in.words[has_results];
  std::vector<Operand> results = has_results ? in.list(0) : std::vector<Operand>{};
  std::vector<Operand> arguments = in.list(has_results + 1);
  if (name == "vprintf") return do_nothing;
  if (name == "__assertfail")
    return [message = arguments[0]](Thread &t) {
      std::string condition = *(const char **)t.read(message);
      throw Fault{ASSERTION, "Assertion `" + condition + "` failed"};
    };
  return [results, arguments, callee = &in.function.module.function(name)](Thread &t) {
    Frame caller = t;
    t.callers.push_back({caller, &results});
    t.enter(*callee, t.locals() + t.function->frame_bytes());
    for (size_t i = 0; i < arguments.size(); i++) {
      u64 from = caller.slots[arguments[i].slot] + arguments[i].constant;
      Variable to = callee->parameters[i];
      memcpy((void *)t.read(to.address), (void *)from, to.bytes);
    }
  };
}

static void return_to_caller(Thread &t) {
  if (t.callers.empty()) {
    t.state = Thread::EXITED;
    return;
  }
  const Function &callee = *t.function;
  const char *locals = t.locals();
  auto [caller, results] = t.callers.back();
  t.callers.pop_back();
  static_cast<Frame &>(t) = caller;
  for (size_t i = 0; i < results->size(); i++) {
    Variable from = callee.results[i];
    memcpy((void *)t.read((*results)[i]), locals + from.address.constant, from.bytes);
  }
}

Action decode_control(Instruction &in) {
  if (in.name == "bra" || in.name == "call" || in.name == "ret") in.ignore({"uni"});
  if (in.name == "bra")
    return [target = in.function.label(in.words[0], in.scope)](Thread &t) { t.next = target; };
  if (in.name == "call") return call(in);
  if (in.name == "ret") return return_to_caller;
  if (in.name == "exit") return [](Thread &t) { t.state = Thread::EXITED; };
  if (in.name == "trap") return [](Thread &) { throw Fault{LAUNCH_FAILURE, "trap"}; };
  // There is one thread at a time and no cache, so no form of these has anything to do.
  for (Text idle : {"membar", "fence", "nanosleep", "prefetch", "createpolicy", "griddepcontrol"})
    if (in.name == idle) {
      in.ignore_prefix("");
      return do_nothing;
    }
  return nullptr;
}

}  // namespace ptx
