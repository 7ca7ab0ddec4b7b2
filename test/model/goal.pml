/* What the fleet wants of the device: rollout's Goal. It knows no generation. */

mtype:action = { nothing, install, hold, stop }

/* The goal. settled means that the device has its result, and is not given the bundle again. */
hidden mtype:action goal;
hidden byte goal_cause, goal_bundle, goal_from, settled;
/* What a stop takes back. */
hidden short unwanted;
hidden byte unwanted_cause;
#define GIVES (goal == install && !settled)

/* What follows from the last report. */
hidden byte attempt_cause[INTENTS + 1], desired_cause, active_cause, running_cause, floor, taking_back;
#define VERSION    report.version
#define IS_CURRENT (report.epoch == db.epoch)
#define MARK       (IS_CURRENT -> GENERATION(report.desired) : 0)
#define RAN(k)     (SUCCEEDED(report.state[k]) -> BUNDLE(report.attempt[k]) : 0)
#define USABLE(b)  ((b) != 0 && (b) != VERSION && !RECALLED(b))

hidden byte c, k, way_back, is_ended, is_begun, is_overtaken;
hidden short begun;

inline read_report() {
	running_cause = 0;
	floor = 0;
	active_cause = 0;
	for (k : 1 .. report.attempts) {
		find_cause(report.attempt[k], c);
		attempt_cause[k] = c;
		active_cause = (UNDER_WAY(report.state[k]) -> c : 0);
		if
		:: c != 0 && RAN(k) == VERSION ->
			running_cause = c;
			floor = (IS_RECALL(c) -> floor : c)
		:: else
		fi
	}
	floor = MAX(floor, db.restore_floor + 1);
	find_cause(report.desired, desired_cause);
	taking_back = 0;
	for (c : db.restore_floor + 1 .. db.campaigns) {
		taking_back = (IS_RECALL(c) && !ENDED(c) && db.bundle_of[c] == VERSION -> c : taking_back)
	}
}

/* A device that is owed its confirmed stage gets its intent again. */
inline want(its_cause, its_bundle) {
	goal = install;
	goal_cause = its_cause;
	goal_bundle = its_bundle;
	/* An intent that takes a device back applies only over the version that it was made for. */
	goal_from = (IS_RECALL(goal_cause) || goal_bundle < VERSION -> VERSION : 0);
	settled = false;
	for (k : 1 .. report.attempts) {
		settled = (attempt_cause[k] == goal_cause -> RAN(k) != 0 : settled)
	}
	if
	:: goal_bundle == VERSION -> settled = settled && !report.stage_owed
	:: else -> settled = settled && !IS_RECALL(goal_cause) && (desired_cause != goal_cause || LAST(report) == report.desired)
	fi
}

inline follow_newest_campaign() {
	for (c : floor .. db.campaigns) {
		if
		:: !IS_RECALL(c) && !ENDED(c) -> want(c, db.bundle_of[c])
		:: else
		fi
	}
}

/* Each choice overrides those before it. */
inline find_way_back() {
	way_back = (USABLE(FACTORY) -> FACTORY : 0);
	for (k : 1 .. report.attempts) {
		way_back = (USABLE(RAN(k)) -> RAN(k) : way_back)
	}
	for (c : db.restore_floor + 1 .. db.campaigns) {
		way_back = (!IS_RECALL(c) && db.state_of[c] == running && USABLE(db.bundle_of[c]) -> db.bundle_of[c] : way_back)
	}
	way_back = (ACTIVE(report) == LAST_GIVEN && active_cause == taking_back && USABLE(BUNDLE(LAST(report))) -> BUNDLE(LAST(report)) : way_back)
}

inline follow_recalls() {
	if
	:: taking_back != 0 && !(GIVES && !PAUSED(goal_cause)) ->
		find_way_back();
		if
		:: way_back != 0 -> want(taking_back, way_back)
		:: else
		fi
	/* It stays with the recall that has moved it, until a campaign wants something else. */
	:: taking_back == 0 && IS_RECALL(running_cause) && !ENDED(running_cause) && running_cause > db.restore_floor &&
	   (goal_cause == 0 || settled && active_cause == running_cause) ->
		want(running_cause, VERSION)
	:: else
	fi;
#ifndef NO_RECALL_CHECK
	if
	:: GIVES && RECALLED(goal_bundle) -> goal = nothing; goal_cause = 0
	:: else
	fi
#endif
}

inline stop_if_unwanted(work, its_cause) {
	is_ended = its_cause != 0 && ENDED(its_cause);
	is_begun = its_cause == active_cause || LAST(report) == work && SUCCEEDED(STATE(report));
	is_overtaken = its_cause != 0 && its_cause != goal_cause && !is_begun && (goal_cause == 0 || settled);
	if
#ifdef NO_STOP_FOR_RECALL
	:: is_ended || is_overtaken ->
#else
	:: is_ended || is_overtaken || RECALLED(BUNDLE(work)) ->
#endif
		goal = stop;
		unwanted = work;
		unwanted_cause = its_cause
	:: else
	fi
}

/* The device's work is what it has begun, and what it may yet accept. A handover drops the intent and leaves the attempt. */
#define WORK_BEGUN        (MARK > 0 -> report.desired : ACTIVE(report))
#define MAY_YET_ACCEPT(i) (BUNDLE(i) != 0 && EPOCH(i) == db.epoch && GENERATION(i) > MARK)

/* The newest that is unwanted counts. */
inline stop_unwanted_work() {
	begun = WORK_BEGUN;
	find_cause(begun, c);
	if :: BUNDLE(begun) != 0 -> stop_if_unwanted(begun, c) :: else fi;
	for (k : 1 .. db.assignments) {
		if :: MAY_YET_ACCEPT(db.assignment[k]) -> stop_if_unwanted(db.assignment[k], db.cause[k]) :: else fi
	}
}

/* A device that waits for news gets the tombstone for its newest work first: rollout's StopAtOnce. */
inline stop_at_once() {
	begun = WORK_BEGUN;
	for (k : 1 .. db.assignments) {
		begun = (MAY_YET_ACCEPT(db.assignment[k]) -> db.assignment[k] : begun)
	}
	find_cause(begun, c);
	if
	:: c != 0 && ACCOUNTS_FOR_TOMBSTONE(begun, c) -> goal = stop; unwanted = begun; unwanted_cause = c
	:: else
	fi
}

inline decide_goal() {
	goal = nothing;
	goal_cause = 0;
	settled = false;
	read_report();
	follow_newest_campaign();
	follow_recalls();
	if
	:: db.frozen -> goal = hold
#ifndef NO_HOLD_IN_PAUSE
	:: goal_cause != 0 && PAUSED(goal_cause) -> goal = hold
#endif
#ifndef NO_HOLD_FOR_ATTEMPT
	:: active_cause != 0 && PAUSED(active_cause) && !GIVES -> goal = hold
#endif
	/* Its campaign is lost, and so may be the cancel. */
	:: goal_cause == 0 && db.had_lost_campaign && ACTIVE(report) != 0 && active_cause == 0 -> goal = hold
	:: else
	fi;
#ifndef NO_TOMBSTONE
	if
	:: !GIVES && !db.frozen -> stop_unwanted_work()
	:: else
	fi
#endif
}
