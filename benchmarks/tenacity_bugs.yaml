# Bugs to seed in tenacity 9.1.2: in `file`, the one place that reads `old` gets `new`.
# The bugs and reports are model-written. The splits were dealt in turn, before the locator was written.
- id: backoff-starts-high
  split: train
  file: wait.py
  old: "exp = self.exp_base ** (retry_state.attempt_number - 1)\n            result = self.multiplier"
  new: "exp = self.exp_base**retry_state.attempt_number\n            result = self.multiplier"
  report: With exponential backoff and the default settings I expect pauses of 1, 2, 4 and 8 seconds. Our logs show 2, 4, 8 and 16.
- id: chain-skips-first
  split: validation
  file: wait.py
  old: "min(max(retry_state.attempt_number, 1), len"
  new: "min(max(retry_state.attempt_number + 1, 1), len"
  report: I chained three fixed waits of 1, 4 and 8 seconds, to be used one after the other. The 1 second wait is never used; the first pause is already 4 seconds.
- id: combined-waits-longest
  split: test
  file: wait.py
  old: "return sum(x(retry_state"
  new: "return max(x(retry_state"
  report: "`wait=wait_fixed(5) + wait_fixed(1)` sleeps for 5 seconds between attempts. It used to be 6, and the jitter that we add on top of a fixed delay the same way has no effect any more."
- id: increment-one-ahead
  split: train
  file: wait.py
  old: "(self.increment * (retry_state.attempt_number - 1))"
  new: "(self.increment * retry_state.attempt_number)"
  report: A linearly growing delay that should start at 500 and go up by 100 each time starts at 600.
- id: random-above-max
  split: validation
  file: wait.py
  old: "(self.wait_random_max - self.wait_random_min)"
  new: "(self.wait_random_max + self.wait_random_min)"
  report: I asked for a random pause of between 10 and 20 seconds, and now and then it pauses for more than half a minute.
- id: jitter-over-cap
  split: test
  file: wait.py
  old: "            result = self.max\n        return max(0, min(result, self.max))"
  new: "            result = self.max\n        return max(0, result)"
  report: "We use `wait_exponential_jitter(max=60)`. After the seventh failure or so, workers sleep for minutes."
- id: sum-of-waits
  split: train
  file: wait.py
  old: "if other == 0:"
  new: "if other is None:"
  report: "Building a wait with `sum([wait_fixed(1), wait_fixed(2)])` crashes at the first retry with TypeError: 'int' object is not callable. Writing it with + works."
- id: backoff-floor-ignored
  split: validation
  file: wait.py
  old: "return max(max(0, self.min), min(result"
  new: "return max(0, min(result"
  report: "`wait_exponential(min=20)` retries after one second. The service that we call bans clients that come back in under 20."
- id: one-attempt-too-many
  split: test
  file: stop.py
  old: "attempt_number >= self.max_attempt_number"
  new: "attempt_number > self.max_attempt_number"
  report: I limit a call to 3 attempts, but the server receives 4 requests before it gives up.
- id: either-stop-needs-both
  split: train
  file: stop.py
  old: "return stop_any(self, other)"
  new: "return stop_all(self, other)"
  report: "With `stop=stop_after_delay(10) | stop_after_attempt(5)` it keeps going well past five attempts, until the ten seconds are over too."
- id: both-stops-need-one
  split: validation
  file: stop.py
  old: "return all(x(retry_state) for x in self.stops)"
  new: "return any(x(retry_state) for x in self.stops)"
  report: We want to give up only when both conditions hold, at least four tries and at least a second gone, so we joined them with &. It gives up as soon as one of them is met.
- id: deadline-overshoots
  split: test
  file: stop.py
  old: "seconds_since_start + retry_state.upcoming_sleep"
  new: "seconds_since_start - retry_state.upcoming_sleep"
  report: The strict time limit, the one that should quit early when the next sleep would cross the deadline, sleeps anyway and overshoots the deadline.
- id: delay-limit-boundary
  split: train
  file: stop.py
  old: "return retry_state.seconds_since_start >= self.max_delay"
  new: "return retry_state.seconds_since_start > self.max_delay"
  report: In our tests with a fake clock, a one second time limit makes one more attempt when exactly one second has passed. It should stop once the limit is reached.
- id: timedelta-ignored
  split: validation
  file: _utils.py
  old: "time_unit.total_seconds() if"
  new: "time_unit.microseconds if"
  report: "`wait_fixed(timedelta(seconds=1))` does not wait at all, while `wait_fixed(1)` does. Time limits given that way are off as well."
- id: second-ordinal
  split: test
  file: _utils.py
  old: "pos_num == 2:\n        return \"nd\""
  new: "pos_num == 2:\n        return \"th\""
  extra_test: "assert tenacity._utils.to_ordinal(22) == '22nd'"
  report: Our log says "this was the 2th time calling it", and later "22th".
- id: async-callable-object
  split: train
  file: _utils.py
  old: "partial_call or getattr(call, \"__call__\", None)"
  new: "partial_call or None"
  report: When I decorate an object whose __call__ is async, it is treated as a plain function, so failures are never retried. Ordinary async def functions work.
- id: log-name-backwards
  split: validation
  file: _utils.py
  old: "segments.insert(0, cb.__module__)"
  new: "segments.append(cb.__module__)"
  extra_test: "assert tenacity._utils.get_callback_name(tenacity.retry) == 'tenacity.retry'"
  report: In log messages the function's name comes out backwards, as "fetch.myapp.client" where it should be "myapp.client.fetch".
- id: not-result-inverted
  split: test
  file: retry.py
  old: "return not self.predicate(retry_state.outcome.result())"
  new: "return self.predicate(retry_state.outcome.result())"
  report: "`retry_if_not_result(is_ready)` returns at once while the job is not ready, and loops for ever once it is."
- id: cause-is-itself
  split: train
  file: retry.py
  old: "isinstance(exc.__cause__, self"
  new: "isinstance(exc, self"
  extra_test: "r = tenacity.Retrying(retry=tenacity.retry_if_exception_cause_type(KeyError), stop=tenacity.stop_after_attempt(2))\nwith pytest.raises(KeyError):\n    r({}.__getitem__, 1)"
  report: I retry only when an error was caused by a KeyError (raise ... from). Now a bare KeyError, with no cause at all, is retried too.
- id: message-pattern
  split: validation
  file: retry.py
  old: "prog.match(str(exception))"
  new: "prog.fullmatch(str(exception))"
  extra_test: "assert tenacity.retry_if_exception_message(match='timed out').predicate(OSError('timed out after 3s'))"
  report: Retrying on errors whose text starts with a regular expression has stopped working. The pattern "timed out" no longer catches "timed out after 3s".
- id: unless-stops-on-success
  split: test
  file: retry.py
  old: "was raised\n        if not retry_state.outcome.failed:\n            return True"
  new: "was raised\n        if not retry_state.outcome.failed:\n            return False"
  report: I poll a function until it raises a particular exception type. It now returns after the first call that raises nothing, and does not keep polling.
- id: both-retries-either
  split: train
  file: retry.py
  old: "return retry_all(other, self)"
  new: "return retry_any(other, self)"
  report: Two retry conditions joined with & behave like |. The call is repeated when just one of them holds.
- id: excluded-type-retried
  split: validation
  file: retry.py
  old: "not isinstance(e, exception_types))\n\n\nclass retry_unless"
  new: "type(e) is not exception_types)\n\n\nclass retry_unless"
  extra_test: "r = tenacity.Retrying(retry=tenacity.retry_if_not_exception_type(LookupError), stop=tenacity.stop_after_attempt(2))\nwith pytest.raises(KeyError):\n    r({}.__getitem__, 1)"
  report: "`retry_if_not_exception_type(OSError)` retries a FileNotFoundError, though that is a subclass. A tuple of types excludes nothing."
- id: reraise-wraps
  split: test
  file: __init__.py
  old: "reraise=_first_set(reraise, self.reraise),"
  new: "reraise=_first_set(reraise, False),"
  report: "`@retry(reraise=True, stop=stop_after_attempt(2))` raises RetryError and not my own exception. The same options work in a `for attempt in Retrying(...)` loop."
- id: stats-attempts-stuck
  split: train
  file: __init__.py
  old: "self.statistics[\"attempt_number\"] += 1"
  new: "self.statistics[\"attempt_number\"] = rs.attempt_number"
  report: After a call that took three tries, the statistics on the decorated function say that the attempt number is 2.
- id: try-again-ignored
  split: validation
  file: __init__.py
  old: "if not (self.iter_state.is_explicit_retry or self.iter_state.retry_run_result):"
  new: "if not self.iter_state.retry_run_result:"
  report: Raising TryAgain from my function used to force another attempt. Now the exception just reaches the caller.
- id: with-block-leaks
  split: test
  file: __init__.py
  old: "return True  # Swallow exception."
  new: "return None"
  report: "In `for attempt in Retrying(...): with attempt: ...` the first exception escapes from the with block, and nothing is retried."
- id: fallback-lost
  split: train
  file: __init__.py
  old: "retry_error_callback, self.retry_error_callback\n"
  new: "retry_error_callback, None\n"
  report: I pass a callback to the decorator to return a fallback value when all attempts have failed. It is never called, and I get RetryError.
- id: error-not-picklable
  split: validation
  file: __init__.py
  old: "super().__init__(last_attempt)"
  new: "super().__init__()"
  report: "When retries run out in a multiprocessing worker, the parent cannot unpickle the error: TypeError, missing 1 required positional argument: 'last_attempt'."
- id: defaults-dropped
  split: test
  file: __init__.py
  old: "+ (\"__defaults__\", \"__kwdefaults__\")"
  new: "+ (\"__defaults__\",)"
  report: After decorating a plain function, the default values of its keyword-only arguments can no longer be read from it. Our dependency injection needs them.
- id: state-repr-slept
  split: train
  file: __init__.py
  old: "float(round(self.idle_for, 2))"
  new: "float(round(self.idle_for))"
  report: Printing the state object in a callback shows "slept for 1.0" when it has slept for 1.1 seconds.
- id: traceback-not-logged
  split: validation
  file: before_sleep.py
  old: "local_exc_info = retry_state.outcome.exception()"
  new: "local_exc_info = None"
  report: I turned on exc_info for the message that is logged between attempts, but no traceback appears under the "Retrying ... in 0.1 seconds" line.
- id: elapsed-format-ignored
  split: test
  file: after.py
  old: "{sec_format % retry_state"
  new: "{'%0.3f' % retry_state"
  report: I gave a custom format for the seconds in the "Finished call to" log line, and it still prints three decimals.
- id: async-loop-no-sleep
  split: train
  file: asyncio/__init__.py
  old: "                self._retry_state.prepare_for_next_attempt()\n                await self.sleep(do)  # type: ignore[misc]\n"
  new: "                self._retry_state.prepare_for_next_attempt()\n"
  extra_test: "import asyncio\nslept = []\nasync def sleep(seconds):\n    slept.append(seconds)\nasync def loop():\n    async for attempt in tenacity.AsyncRetrying(sleep=sleep, wait=tenacity.wait_fixed(1)):\n        with attempt:\n            assert attempt.retry_state.attempt_number == 2\nasyncio.run(loop())\nassert slept == [1]"
  report: "`async for attempt in AsyncRetrying(wait=wait_fixed(1))` hammers the server with no pause. The decorator does wait."
- id: async-or-is-and
  split: validation
  file: asyncio/retry.py
  old: "return retry_any(self, other)"
  new: "return retry_all(self, other)"
  report: An async predicate on the result, joined by | with another condition, does not trigger a retry unless the other one holds too.
- id: tornado-result-lost
  split: test
  file: tornadoweb.py
  old: "result = yield fn(*args, **kwargs)"
  new: "result = fn(*args, **kwargs)"
  report: A function with @gen.coroutine under the decorator is run only once, even when it fails.
