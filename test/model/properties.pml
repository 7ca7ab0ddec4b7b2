/* The properties. These observers see what is signed, delivered and done, and nothing that decides reads them. */

bit stale_install, recalled_bundle_given, two_payloads, unwanted_stage;

/* All that the fleet has signed, counted from 1. The network may deliver any of it at any time. */
byte signed_count;
short signed_intent[INTENTS + 1];

/* The newest intent that has reached the device in its own epoch, and whether another with that generation has. */
short newest;
bit newest_has_rival;
/* The device's intent, if at its last answered check-in operators did not want it to go on. */
short called_off;

/* After an unannounced restore: a bit for each signed intent that the fleet cannot know of. */
int forgotten;
byte signed_before_backup;

#define IS_WANTED(i) (i == newest && EPOCH(i) == dev.epoch && !newest_has_rival && i != called_off)

hidden byte n, found, reported_cause, is_wished;

inline observe_signing(i) {
	recalled_bundle_given = recalled_bundle_given || RECALLED(BUNDLE(i));
	found = 0;
	for (n : 1 .. signed_count) {
		found = (signed_intent[n] == i -> n : found);
		two_payloads = two_payloads || POSITION(signed_intent[n]) == POSITION(i) && signed_intent[n] != i && !(forgotten >> n & 1)
	}
	if
	:: found != 0 -> forgotten = forgotten & ~(1 << found)
	:: else -> signed_count++; signed_intent[signed_count] = i
	fi
}

inline observe_unannounced_restore() {
	forgotten = (2 << signed_count) - (2 << signed_before_backup)
}

/* Once a report has shown it a forgotten install, the fleet has no excuse. */
inline observe_report() {
	for (n : 1 .. signed_count) {
		forgotten = (signed_intent[n] == report.desired && BUNDLE(report.desired) != 0 && forgotten >> n & 1 -> 0 : forgotten)
	}
}

/* An intent whose campaign a restore has lost counts as wanted, as does one whose bundle another campaign wants. */
inline observe_answered_check_in() {
	find_cause(report.desired, reported_cause);
	is_wished = reported_cause == 0 || db.state_of[reported_cause] == running;
	for (n : 1 .. db.campaigns) {
		is_wished = is_wished || !IS_RECALL(n) && db.state_of[n] == running && db.bundle_of[n] == BUNDLE(report.desired)
	}
	called_off = (BUNDLE(report.desired) == 0 || is_wished && !db.frozen && !RECALLED(BUNDLE(report.desired)) -> 0 : report.desired)
}

/* A hold has no generation, so an old answer may lift it. */
inline observe_late_answer() {
	called_off = 0
}

inline observe_delivery(i) {
	if
	:: EPOCH(i) == dev.epoch && POSITION(i) > POSITION(newest) -> newest = i; newest_has_rival = false
	:: EPOCH(i) == dev.epoch && POSITION(i) == POSITION(newest) && i != newest -> newest_has_rival = true
	:: else
	fi
}

inline observe_dispatch(i) {
	stale_install = stale_install || !IS_WANTED(i)
}

inline observe_idle_agent() {
	stale_install = stale_install || spare_is_primary && POSITION(LAST(dev)) < POSITION(newest)
}

inline observe_stage() {
	unwanted_stage = unwanted_stage || BUNDLE(newest) != dev.version || !IS_WANTED(newest)
}
