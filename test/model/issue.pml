/* What the fleet tells the device: rollout's Issue and Answer. */

/* due is the intent that brings the device to its goal, or none. */
hidden short due;
hidden byte used_up, generation, is_same, is_accepted, is_derived;

#define NOT_YET_ACCEPTED(i) (MARK < GENERATION(i))

inline issue_install() {
	is_same = db.cause[db.assignments] == goal_cause && BUNDLE(LAST_GIVEN) == goal_bundle &&
		(ADMITS(LAST_GIVEN, VERSION) || active_cause == goal_cause || settled);
	is_accepted = is_same && report.desired == LAST_GIVEN;
	if
	:: !IS_CURRENT || settled && !is_accepted
	/* The same intent in the new epoch would supersede the attempt. */
	:: MARK == 0 && active_cause == goal_cause && EPOCH(LAST(report)) != db.epoch && BUNDLE(LAST(report)) == goal_bundle
	:: else ->
		if
		:: is_accepted || is_same && EPOCH(LAST_GIVEN) == db.epoch && NOT_YET_ACCEPTED(LAST_GIVEN) -> due = LAST_GIVEN
		:: else ->
			generation = MAX(GENERATION_OF(goal_cause), MAX(MARK, used_up) + 1);
			/* A handover changes nothing but the epoch. */
			generation = (is_same && NOT_YET_ACCEPTED(LAST_GIVEN) -> GENERATION(LAST_GIVEN) : generation);
			due = INTENT(db.epoch, generation, goal_bundle, goal_from);
			store(due, goal_cause)
		fi
	fi
}

inline issue_tombstone() {
	if
	:: BUNDLE(LAST_GIVEN) == 0 && EPOCH(LAST_GIVEN) == db.epoch && NOT_YET_ACCEPTED(LAST_GIVEN) -> due = LAST_GIVEN
	:: else ->
		generation = MAX(MARK, used_up) + 1;
		is_derived = false;
		if
		:: unwanted_cause != 0 && MARK < TOMBSTONE_OF(unwanted) ->
			is_derived = ACCOUNTS_FOR_TOMBSTONE(unwanted, unwanted_cause);
			generation = (is_derived || unwanted == LAST_GIVEN -> TOMBSTONE_OF(unwanted) : generation)
		:: else
		fi;
		due = INTENT(db.epoch, generation, 0, 0);
		if
		:: is_derived
		:: else -> store(due, unwanted_cause)
		fi
	fi
}

inline make_answer(result) {
	due = 0;
#ifdef NO_USED_UP_NUMBERS
	used_up = 0;
#else
	find_used_up(used_up);
#endif
	if
	:: goal == install -> issue_install()
	:: goal == stop -> issue_tombstone()
	:: else
	fi;
	result.from_epoch = report.epoch;
	result.to_epoch = (db.frozen -> report.epoch : db.epoch);
	/* An intent is sent again until the device has written its bundle. */
	result.intent = (due == report.desired && due == LAST(report) && STATE(report) != dispatched -> 0 : due);
	/* A hold lasts until the device has taken the intent that ends its old work. */
	result.holds = (BUNDLE(report.desired) != 0 || ACTIVE(report) != 0) &&
		(goal == hold || report.held && due != 0 && due != report.desired)
}
