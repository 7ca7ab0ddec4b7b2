/* One fleet and one device, with an operator and a network that do anything within the bounds.
 * A path prints each step after "> ", and then what comes of it. docs/model.md is the manual. */

/* The bounds. */
#ifndef CAMPAIGNS
#define CAMPAIGNS 2 /* campaigns and recalls that are made; the first is a campaign */
#endif
#ifndef STEERS
#define STEERS 1    /* pauses, resumes and cancels */
#endif
#ifndef HANDOVERS
#define HANDOVERS 0
#endif
#ifndef RESTORES
#define RESTORES 0  /* at most 1 */
#endif
#ifndef DELAYS
#define DELAYS 0    /* at most 2: one report and one answer */
#endif
/* Only a size: a search that needs more fails. */
#define INTENTS (3 * CAMPAIGNS + 2 * STEERS + HANDOVERS)

#include "wire.pml"
#include "database.pml"
#include "properties.pml"
#include "proof.pml"
#include "goal.pml"
#include "issue.pml"
#include "device.pml"
#include "steps.pml"

/* What no state may have. A test names one property, or a state that it wants a path to. */
#ifndef FAULT
#define FAULT (stale_install || recalled_bundle_given || two_payloads || unwanted_stage)
#endif

chan report_in_transit = [1] of { Report };
Answer answer;

/* A hidden variable is no part of a state. Each is set anew in the step that reads it. */
hidden byte to, last_epoch, is_news;
hidden short last_proof, intent;

inline operate() {
	if
	:: step == create -> printf("> create v%d\n", argument); made++; add_campaign(false, argument)
	:: step == recall -> printf("> recall v%d\n", argument); made++; recall_bundle(argument)
	:: step == pause  -> printf("> pause %d\n", argument); steers++; db.state_of[argument] = paused
	:: step == resume -> printf("> resume %d\n", argument); steers++; db.state_of[argument] = running
	:: step == cancel -> printf("> cancel %d\n", argument); steers++; db.state_of[argument] = ended
	:: step == handover -> printf("> hand-over\n"); hand_over()
	:: step == back_up -> printf("> back-up\n"); restores++; backup!db, report; signed_before_backup = signed_count
	:: step == go_back -> printf("> go-back\n"); backup?db, report; observe_unannounced_restore(); signed_before_backup = 0
	:: step == restore ->
		printf("> restore\n");
		backup?db, report;
		signed_before_backup = 0;
#ifndef NO_FREEZE_AT_RESTORE
		freeze()
#endif
	:: else
	fi
}

inline send_report() {
	last_proof = report.desired;
	last_epoch = report.epoch;
	if
	:: step == check_in -> printf("> check-in\n")
	:: step == poll -> printf("> poll\n")
	:: step == lose_answer -> printf("> lose-answer\n")
	:: step == delay_answer -> printf("> delay-answer\n")
	:: step == delay_report -> printf("> delay-report\n"); delays++; delayed_report!dev
	:: step == late_report -> printf("> late-report\n")
	:: else
	fi
}

#define IS_FRESH_REPORT (step == check_in || step == lose_answer || step == delay_answer)

inline answer_report() {
	if
	:: step == poll
	:: step == late_report -> delayed_report?<report>
	:: else -> report_in_transit!dev; report_in_transit?report; db.past_delayed_report = len(delayed_report)
	fi;
	observe_report();
	if
	:: report.desired != last_proof || report.epoch != last_epoch -> examine_proof()
	:: else
	fi;
	decide_goal();
	if :: step == poll -> stop_at_once() :: else fi;
	make_answer(answer);
	for (to : answer.from_epoch + 1 .. answer.to_epoch) {
		printf("  fleet sends the handover to epoch %d\n", to)
	}
	if
	:: answer.intent != 0 -> printf("  fleet sends "); print_intent(due); observe_signing(due)
	:: else
	fi;
	/* A poll has no answer unless there is news. */
	is_news = step != poll || answer.from_epoch != answer.to_epoch || answer.intent != 0 || !report.held;
	if :: answer.holds && is_news -> printf("  fleet sends a hold\n") :: else fi;
	if :: db.frozen -> printf("  fleet is frozen\n") :: else fi
}

inline reach_device() {
	if
	:: step == delay_answer -> delays++; delayed_answer!answer
	:: step == check_in || step == late_answer ->
		if
		:: step == late_answer -> printf("> late-answer\n"); delayed_answer?<answer>; observe_late_answer()
		:: else -> observe_answered_check_in()
		fi;
		for (to : answer.from_epoch + 1 .. answer.to_epoch) {
			accept_handover(to)
		}
		if :: answer.intent != 0 -> intent = answer.intent; accept_intent(intent) :: else fi;
		dev.held = answer.holds
	:: step == deliver -> intent = signed_intent[argument]; printf("> deliver "); print_intent(intent); accept_intent(intent)
	:: step == deliver_handover -> printf("> deliver the handover to epoch %d\n", argument); accept_handover(argument)
	:: else
	fi;
	answer.from_epoch = 0; answer.to_epoch = 0; answer.intent = 0; answer.holds = false
}

#define WAKES_AGENT (step == wake || step == download || step == write || step == reboot || step == soak)

inline wake_agent() {
	intent = 0;
	if
	:: step == wake -> printf("> wake\n")
	:: step == soak -> printf("> soak\n")
	:: step == download -> printf("> download v%d\n", BUNDLE(fetching)); intent = fetching; fetching = 0
	:: step == write -> printf("> write\n"); STATE(dev) = written
	:: step == reboot ->
		printf("> reboot\n");
		fetching = 0;
		if :: spare_is_primary -> STATE(dev) = confirmed; confirm_slot() :: else fi
	fi;
	run_agent(intent, step == soak)
}

active proctype world() {
	do
	:: atomic {
		choose_step();
		d_step {
			operate();
			send_report();
			if
			:: IS_FRESH_REPORT || step == poll || step == late_report && !db.past_delayed_report -> answer_report()
			:: step == late_report && db.past_delayed_report -> printf("  fleet asks for a fresh report\n")
			:: else
			fi;
			reach_device();
			if :: WAKES_AGENT -> wake_agent() :: else fi;
			if :: step != 0 -> print_device() :: else fi;
			step = 0;
			argument = 0
		}
		assert(!FAULT)
#ifdef WALK
		turn++;
		if :: turn == WALK -> break :: else fi
#endif
	   }
	od
}
