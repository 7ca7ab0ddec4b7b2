package simulated

import (
	"cmp"
	"slices"

	"pawl/internal/rauc"
)

// uboot has an order and a count of tries. It boots as RAUC's example script does.
type uboot struct {
	// named are all the sides that have a bootname.
	order, named []side
	tries        perSide
}

func (u uboot) clone() bootloader { return &u }
func (u *uboot) good(s side) bool { return slices.Contains(u.order, s) && u.tries[s] > 0 }
func (u *uboot) queue() []side    { return only(u.order, u.good) }
func (u *uboot) primary() side    { return first(u.queue()) }

// mark does not bring a side back into the order by calling it good.
func (u *uboot) mark(mark rauc.Mark, marked side, readable bool) error {
	u.tries[marked] = bootTries
	switch {
	case mark == rauc.MarkBad && readable:
		u.tries[marked], u.order = 0, without(u.order, marked)
	case mark == rauc.MarkBad:
		u.tries[marked] = 0
	case mark == rauc.MarkActive && readable:
		u.order = ledBy(marked, u.order)
	case mark == rauc.MarkActive:
		u.order = ledBy(marked, u.named)
	}
	return nil
}

// boot gives sides A and B their tries back once all have run out.
func (u *uboot) boot() side {
	if u.primary() == noSide {
		u.tries[sideA], u.tries[sideB] = bootTries, bootTries
	}
	chosen := u.primary()
	if chosen != noSide {
		u.tries[chosen]--
	}
	return chosen
}

// grub gives a side one try. It boots as RAUC's example script does.
type grub struct {
	order, named []side
	ok, tried    perSide
}

func (g grub) clone() bootloader { return &g }

func (g *grub) good(s side) bool {
	return slices.Contains(g.order, s) && g.ok[s] == 1 && g.tried[s] == 0
}

func (g *grub) queue() []side { return only(g.order, g.good) }
func (g *grub) primary() side { return first(g.queue()) }

func (g *grub) mark(mark rauc.Mark, marked side, _ bool) error {
	g.ok[marked], g.tried[marked] = 1, 0
	if mark == rauc.MarkBad {
		g.ok[marked] = 0
	}
	if mark == rauc.MarkActive {
		g.order = ledBy(marked, g.named)
	}
	return nil
}

// boot gives the tries back when it finds no side, but only for the boot after this one.
func (g *grub) boot() side {
	chosen := g.primary()
	if chosen == noSide {
		g.tried = perSide{}
	} else {
		g.tried[chosen] = 1
	}
	return chosen
}

// efi has BootOrder, and BootNext for one boot. It counts no tries.
type efi struct {
	order       []side
	next        side
	useBootNext bool
}

func (e efi) clone() bootloader { return &e }
func (e *efi) good(s side) bool { return slices.Contains(e.order, s) }
func (e *efi) primary() side    { return first(e.queue()) }

func (e *efi) queue() []side {
	if e.next == noSide {
		return e.order
	}
	return ledBy(e.next, e.order)
}

// mark puts a good side first, and leaves BootNext on a bad one.
func (e *efi) mark(mark rauc.Mark, marked side, readable bool) error {
	switch {
	case !readable:
		return errUnreadable
	case mark == rauc.MarkBad:
		e.order = without(e.order, marked)
	case mark == rauc.MarkActive && e.useBootNext:
		e.next = marked
	default:
		e.order = ledBy(marked, e.order)
	}
	return nil
}

func (e *efi) boot() side {
	chosen := e.primary()
	e.next = noSide
	return chosen
}

const primaryPriority, otherPriority = 20, 10

// barebox starts the side with the highest priority that has a try. It gives none back.
type barebox struct{ priority, tries perSide }

func (b barebox) clone() bootloader { return &b }
func (b *barebox) good(s side) bool { return b.priority[s] > 0 && b.tries[s] > 0 }
func (b *barebox) primary() side    { return first(b.queue()) }

func (b *barebox) queue() []side {
	queue := only([]side{sideA, sideB, sideRescue}, b.good)
	slices.SortStableFunc(queue, func(one, other side) int { return cmp.Compare(b.priority[other], b.priority[one]) })
	return queue
}

// mark does not give a side its priority back by calling it good.
func (b *barebox) mark(mark rauc.Mark, marked side, readable bool) error {
	switch {
	case mark == rauc.MarkBad:
		b.priority[marked], b.tries[marked] = 0, 0
	case mark == rauc.MarkGood:
		b.tries[marked] = bootTries
	case !readable:
		return errUnreadable
	default:
		for each, priority := range b.priority {
			b.priority[each] = min(priority, otherPriority)
		}
		b.priority[marked], b.tries[marked] = primaryPriority, bootTries
	}
	return nil
}

func (b *barebox) boot() side {
	chosen := b.primary()
	if chosen != noSide {
		b.tries[chosen]--
	}
	return chosen
}

// tryOnce has a default side, and a flag to try another that RAUC cannot read and
// that a power cut clears. It records nothing else about a side.
type tryOnce struct{ usual, try, started side }

func (t tryOnce) clone() bootloader { return &t }
func (t *tryOnce) good(s side) bool { return s == t.usual || s == t.started }
func (t *tryOnce) primary() side    { return t.usual }

func (t *tryOnce) queue() []side {
	return slices.Compact(without([]side{t.try, t.usual}, noSide))
}

func (t *tryOnce) mark(mark rauc.Mark, marked side, _ bool) error {
	switch {
	case mark == rauc.MarkGood:
		t.usual = marked
	case mark == rauc.MarkActive && marked == t.usual:
		t.try = noSide
	case mark == rauc.MarkActive:
		t.try = marked
	default:
		t.disable(marked)
	}
	return nil
}

func (t *tryOnce) disable(marked side) {
	if t.try == marked {
		t.try = noSide
	}
	if t.usual == marked && marked == sideA {
		t.usual = sideB
	} else if t.usual == marked {
		t.usual = sideA
	}
}

func (t *tryOnce) boot() side {
	t.started, t.try = first(t.queue()), noSide
	return t.started
}
