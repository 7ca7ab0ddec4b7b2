package sim

import (
	"cmp"
	"time"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// suffer takes a step that happens to a board, and reports whether it did anything.
func (b *board) suffer(step scenario.Step) bool {
	switch step := step.(type) {
	case scenario.SwitchOn:
		return b.switchOn()
	case scenario.Fail:
		b.troubles[step.Place] = append(b.troubles[step.Place], step)
		return true
	}
	if b.agent == nil || !b.powered && needsPower(step) {
		return false
	}
	b.blows++
	switch step := step.(type) {
	case scenario.CutPower:
		b.cutPower(cmp.Or(step.For, time.Second))
	case scenario.Kill:
		victim := b.victim()
		if victim == b.driver {
			victim = b.agent
		}
		victim.logf("is killed")
		victim.kill()
	case scenario.Stall:
		b.victim().stall = cmp.Or(step.For, time.Second)
	case scenario.SetClock:
		b.skew = cmp.Or(step.By, time.Unix(0, 0).Sub(b.wall()))
	case scenario.Replay:
		return b.replay(step.Back)
	case scenario.Forge:
		b.forge()
	case scenario.FailReads:
		b.failReads()
	case scenario.BootMenu:
		b.bootFromMenu(step.Other)
	default:
		return b.harmRAUC(step)
	}
	return true
}

func needsPower(step scenario.Step) bool {
	switch step.(type) {
	case scenario.Lose, scenario.OldData, scenario.LoseStatus, scenario.BootMenu:
		return false
	}
	return true
}

func (b *board) harmRAUC(step scenario.Step) bool {
	switch step := step.(type) {
	case scenario.KillRAUC:
		b.killRAUC()
		b.later(5*time.Second, b.restartRAUC)
	case scenario.StallRAUC:
		b.stalled = b.stalled || b.rauc.StallService() == nil
		b.later(20*time.Second, b.resumeRAUC)
		return b.stalled
	case scenario.LoseStatus:
		b.reboot()
		b.rauc.EmptyStatusFile()
		b.truth.StatusLost()
	case scenario.InstallByHand:
		return b.installByHand(b.release(step.Version))
	default:
		return b.harmDisk(step)
	}
	return true
}

// victim is the process that has ended the scenario's wait, or else the agent.
func (b *board) victim() *process {
	if p := b.arrived; p != nil && p.board == b && !p.ended {
		return p
	}
	return b.agent
}

// point is a place where time passes, other processes run and the scenario may act.
// It returns what is to go wrong with the process's next operation.
func (p *process) point(at scenario.Place) scenario.Fail {
	delay := 2 * time.Millisecond
	if at == scenario.AtInstall {
		delay = 100 * time.Millisecond
	}
	if p.sheltered {
		p.pause(delay)
		return scenario.Fail{}
	}
	p.board.reach(at, p)
	if p.pause(delay); p.stall > 0 {
		stall := p.stall
		p.stall = 0
		p.board.blows++
		p.Task.Sleep(stall)
	}
	return p.board.trouble(at)
}

// pointBeforeCall is a point whose stall counts against the call's time-out. It returns what is left of that.
func (p *process) pointBeforeCall(at scenario.Place, timeout time.Duration) (trouble scenario.Fail, left time.Duration) {
	deadline := p.board.Now() + timeout
	trouble = p.point(at)
	return trouble, deadline - p.board.Now()
}

// trouble uses up the first that the scenario has in store for a place.
func (b *board) trouble(at scenario.Place) (due scenario.Fail) {
	if len(b.troubles[at]) == 0 {
		return due
	}
	due, b.troubles[at] = b.troubles[at][0], b.troubles[at][1:]
	b.count("fail " + string(at) + " " + string(due.How))
	switch at {
	case scenario.AtDisk:
		b.blows++
		b.meet(pairs.FailedWrite)
	case scenario.AtCheckIn, scenario.AtDelivery:
		b.meet(pairs.FailedMessage)
	default:
	}
	return due
}

// meet counts an event beside the others that the attempt has seen in its present state.
func (b *board) meet(event string) {
	if b.Pairs != nil {
		b.Pairs.Meet(&b.stint, event)
	}
}
