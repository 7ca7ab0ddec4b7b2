/* What the fleet makes of the signed intent that a report carries: rollout's CompareProof and ApplyFinding. */

#define PROOF report.desired

hidden byte is_known, maker, candidate, next_free, given_before;

/* maker is the newest campaign that would have said these very bytes. */
inline find_maker() {
	maker = 0;
	find_used_up(next_free);
	next_free++;
	for (candidate : 1 .. (EPOCH(PROOF) == db.epoch -> db.campaigns : db.last_in_epoch[EPOCH(PROOF)])) {
		given_before = false;
		for (row : 1 .. db.assignments) {
			given_before = given_before || db.cause[row] == candidate && GENERATION(db.assignment[row]) == GENERATION(PROOF)
		}
		if
		:: BUNDLE(PROOF) != 0 && (IS_RECALL(candidate) || db.bundle_of[candidate] == BUNDLE(PROOF)) &&
		   (given_before || GENERATION(PROOF) == GENERATION_OF(candidate) || GENERATION(PROOF) == MAX(GENERATION_OF(candidate), next_free)) ->
			maker = candidate
		:: else
		fi
	}
}

inline examine_proof() {
	is_known = PROOF == 0;
	for (row : 1 .. db.assignments) {
		is_known = is_known || db.assignment[row] == PROOF ||
			BUNDLE(PROOF) == 0 && GENERATION(PROOF) == TOMBSTONE_OF(db.assignment[row]) && ACCOUNTS_FOR_TOMBSTONE(db.assignment[row], db.cause[row])
	}
	if
	:: is_known
	:: else ->
#ifndef NO_FREEZE_BY_PROOF
		if
		:: !db.frozen && EPOCH(PROOF) == db.epoch -> freeze()
		:: else
		fi;
#endif
		find_maker();
		if
		:: maker != 0 -> store(PROOF, maker)
		:: else ->
			db.had_lost_campaign = true;
			db.restore_floor = MAX(db.restore_floor, MAX(db.last_at_freeze, db.last_in_epoch[EPOCH(PROOF)]))
		fi
	fi
}
