package state

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
)

// format is stored in every record, and names the oldest reader that can use
// it. A new field does not raise it: the Pawl in the fallback slot keeps the
// fields that it does not know, and must be able to do without them.
const format = 1

// record is a durable record whose failures are reasons.
type record struct {
	*durable.Record
	name, dir string
	// log saves what was repaired. The log has none, and notes its own repairs.
	log func(context.Context, ...reason.Entry) error
}

// lock calls use with the record locked and not yet read.
func (r record) lock(ctx context.Context, use func(*durable.Tx) error) error {
	waiting := &lockContext{Context: ctx}
	defer waiting.stop()
	locked := false
	err := r.With(waiting, func(tx *durable.Tx) error {
		locked = true
		err := use(tx)
		if r.log != nil && len(tx.Repairs()) > 0 {
			// The record is whole again, and a log that cannot be written must not keep it from use.
			_ = r.log(context.WithoutCancel(ctx), r.repairs(tx)...)
		}
		return err
	})
	if locked {
		return err
	}
	return r.explain(err)
}

// repairs words what a transaction has repaired, which may be the first sign of worn flash.
func (r record) repairs(tx *durable.Tx) (entries []reason.Entry) {
	for _, repair := range tx.Repairs() {
		fault := "damaged"
		if repair.Missing {
			fault = "missing"
		}
		why := reason.StateRepaired.Because("%s was %s, and is repaired from the other copy of the %s record", repair.Path, fault, r.name)
		if repair.Broken != nil {
			why = reason.StateRepaired.Because("%v; %s takes its place, written from the other copy of the %s record", repair.Broken, repair.Path, r.name).
				Then("check the filesystem with fsck")
		}
		entries = append(entries, why.Entry(reason.Noted))
	}
	return entries
}

// explain turns an error from package durable into a reason.
func (r record) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, durable.ErrMissing):
		return reason.StateMissing.Because("the %s record is missing from %s", r.name, r.dir)
	case errors.Is(err, durable.ErrDamaged):
		return reason.StateDamaged.Because("both copies of the %s record in %s are damaged", r.name, r.dir)
	case errors.Is(err, durable.ErrExists):
		return reason.StateExists.Because("%s already has a valid %s record", r.dir, r.name)
	case errors.Is(err, context.DeadlineExceeded):
		return reason.StateBusy.Because("the %s record in %s stayed locked", r.name, r.dir)
	case errors.Is(err, context.Canceled):
		return err
	}
	return unwritable("the "+r.name+" record cannot be kept", err)
}

// unwritable words a failed write, unless its cause is a reason already.
func unwritable(what string, err error) error {
	if why, isReason := errors.AsType[*reason.Reason](err); isReason {
		return why
	}
	return reason.StateUnwritable.Because("%s: %v", what, err)
}

// IsUnusable reports whether err says that the state cannot be read or written, whatever it holds.
func IsUnusable(err error) bool {
	codes := []reason.Code{reason.StateUnwritable, reason.StateVolatile, reason.StateBusy, reason.StateTooNew, reason.WrongDevice, reason.BadTrust}
	return IsLost(err) || slices.ContainsFunc(codes, func(code reason.Code) bool { return reason.Is(err, code) })
}

// IsLost reports whether err says that a record is missing or damaged.
func IsLost(err error) bool {
	return reason.Is(err, reason.StateMissing) || reason.Is(err, reason.StateDamaged)
}

// header begins every record.
type header struct {
	Format int `json:"format"`
}

func (h header) version() int { return h.Format }

type versioned interface{ version() int }

// read returns the payload of a locked record.
func (r record) read(tx *durable.Tx) ([]byte, error) {
	payload, err := tx.Read()
	return payload, r.explain(err)
}

// decode decodes the payload of the named record. A copy with a valid checksum that
// cannot be decoded was written by something newer, so it is never replaced.
func decode(name string, payload []byte, stored versioned) error {
	err := json.Unmarshal(payload, stored)
	if stored.version() > format {
		return reason.StateTooNew.Because("the %s record has format %d, and this Pawl reads up to %d", name, stored.version(), format)
	}
	if err != nil {
		return reason.StateTooNew.Because("this Pawl cannot read the %s record: %v", name, err)
	}
	return nil
}
