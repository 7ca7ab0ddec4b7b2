/* The fleet's database, and what operators do to it. */

mtype:campaign = { running, paused, ended }

typedef Database {
	byte epoch = 1;
	bit frozen;
	bit had_lost_campaign;
	/* Whether it has a newer report than the one that is delayed. */
	bit past_delayed_report;
	byte recalled;            /* a bit for each bundle */
	byte campaigns;           /* they count from 1, recalls included */
	byte last_at_freeze;
	byte restore_floor;       /* the device follows no campaign up to this one */
	byte assignments;         /* they count from 1 */
	byte last_in_epoch[HANDOVERS + 2];
	mtype:campaign state_of[CAMPAIGNS + 1];
	byte bundle_of[CAMPAIGNS + 1]; /* what it installs, or recalls */
	byte is_recall[CAMPAIGNS + 1];
	byte cause[INTENTS + 1];
	short assignment[INTENTS + 1]
}
Database db;
/* The database also has the last report that the fleet has taken. */
Report report;

#define RECALLED(bundle) (db.recalled >> (bundle) & 1)
#define ENDED(c)         (db.state_of[c] == ended)
#define PAUSED(c)        (db.state_of[c] == paused)
#define IS_RECALL(c)     db.is_recall[c]
#define LAST_GIVEN       db.assignment[db.assignments]
/* Each campaign and each install leaves a number for its tombstone. */
#define GENERATION_OF(c) (2 * (c) - 1)
#define TOMBSTONE_OF(i)  (GENERATION(i) + (BUNDLE(i) != 0))
/* A tombstone needs no row if the database will always show why it was signed. */
#define ACCOUNTS_FOR_TOMBSTONE(i, c) (BUNDLE(i) != 0 && (ENDED(c) || RECALLED(BUNDLE(i))))

hidden byte row;

inline add_campaign(recalls, its_bundle) {
	db.campaigns++;
	db.state_of[db.campaigns] = running;
	db.is_recall[db.campaigns] = recalls;
	db.bundle_of[db.campaigns] = its_bundle
}

inline recall_bundle(its_bundle) {
	for (row : 1 .. db.campaigns) {
		if
		:: db.bundle_of[row] == its_bundle -> db.state_of[row] = ended
		:: else
		fi
	}
	db.recalled = db.recalled | 1 << its_bundle;
	add_campaign(true, its_bundle)
}

inline freeze() {
	db.frozen = true;
	db.last_at_freeze = db.campaigns;
	for (row : 1 .. db.campaigns) {
		db.state_of[row] = (ENDED(row) -> ended : paused)
	}
}

inline hand_over() {
	db.last_in_epoch[db.epoch] = db.campaigns;
	db.epoch++;
	db.frozen = false
}

inline store(intent, its_cause) {
	db.assignments++;
	db.assignment[db.assignments] = intent;
	db.cause[db.assignments] = its_cause
}

/* An intent that the database lacks has cause 0. */
inline find_cause(intent, result) {
	result = 0;
	for (row : 1 .. db.assignments) {
		result = (db.assignment[row] == intent -> db.cause[row] : result)
	}
}

inline find_used_up(result) {
	result = 0;
	for (row : 1 .. db.assignments) {
#ifdef NO_RESERVED_TOMBSTONE
		result = MAX(result, GENERATION(db.assignment[row]))
#else
		result = MAX(result, TOMBSTONE_OF(db.assignment[row]))
#endif
	}
}
