package sim

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"pawl/internal/device"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/pairs"
)

var rootKey, signingKey, strangerKey = keyOf("root"), keyOf("signing"), keyOf("stranger")

func keyOf(role string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%-32s", "simulated "+role))
}

// signedStatement is a signed statement, with what the simulation knows it to say.
type signedStatement struct {
	said              statement.Statement
	compact, location string
	digest            digest.SHA256
	forged            bool
}

// signer is the authority's keys, and all that they have signed.
type signer struct {
	epochs []statement.Trust
	// statements are in order of signing.
	statements []*signedStatement
}

func (w *world) newEpoch() statement.Trust {
	trust := statement.Trust{
		Domain:   statement.Domain{Authority: "acme", Epoch: statement.Epoch(fmt.Sprint("epoch-", len(w.epochs)))},
		RootKeys: []statement.Key{{Key: rootKey.Public()}}, SigningKeys: []statement.Key{{Key: signingKey.Public()}},
	}
	w.epochs = append(w.epochs, trust)
	return trust
}

func (w *world) position(epoch statement.Epoch, generation statement.Generation) oracle.Position {
	index := slices.IndexFunc(w.epochs, func(trust statement.Trust) bool { return trust.Epoch == epoch })
	return oracle.Position{Epoch: index, Generation: uint64(generation)}
}

func (w *world) sign(said statement.Statement) *signedStatement {
	key := signingKey
	if said.Kind() == statement.KindHandover {
		key = rootKey
	}
	payload := must(json.Marshal(said))
	return w.addStatement(said, compactJWS(said.Kind(), payload, key), payload)
}

// statementOf finds a statement that the authority signed. One from a fleet may be new.
func (w *world) statementOf(compact string) *signedStatement {
	if i := slices.IndexFunc(w.statements, func(l *signedStatement) bool { return l.compact == compact }); i >= 0 {
		return w.statements[i]
	}
	signed := must(statement.Parse([]byte(compact)))
	return w.addStatement(must(signed.Decode()), compact, signed.Payload)
}

func (w *world) addStatement(said statement.Statement, compact string, payload []byte) *signedStatement {
	w.logf("the authority signs the %s %s", said.Kind(), payload)
	w.statements = append(w.statements, &signedStatement{said: said, compact: compact, digest: digest.Of(payload)})
	return w.statements[len(w.statements)-1]
}

func compactJWS(kind statement.Kind, payload []byte, key ed25519.PrivateKey) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode(fmt.Appendf(nil, `{"alg":"EdDSA","typ":%q}`, kind)) + "." + encode(payload)
	return signed + "." + encode(ed25519.Sign(key, []byte(signed)))
}

// replay submits an earlier statement again.
func (b *board) replay(back int) bool {
	if len(b.received) > 0 {
		b.truth.Replayed()
		b.deliver(b.received[max(len(b.received)-1-back, 0)])
	}
	return len(b.received) > 0
}

func (b *board) forge() {
	forged := statement.Intent{Domain: b.epochs[len(b.epochs)-1].Domain, Generation: 1000, Scope: statement.Scope{All: true}, Action: statement.None}
	b.deliver(&signedStatement{said: forged, compact: compactJWS(forged.Kind(), must(json.Marshal(forged)), strangerKey), forged: true})
}

// deliver runs pawl submit.
func (b *board) deliver(l *signedStatement) {
	if b.powered {
		b.spawn("submit", func(p *process) { _, _ = b.submit(p.device(), l) }) // Without an answer nothing is promised.
	}
}

// submit hands the device a statement, and the oracle both that and the answer.
func (b *board) submit(d *device.Device, l *signedStatement) (reason.Entry, error) {
	if !l.forged {
		b.received = append(b.received, l)
		b.offer(l)
	}
	answer, err := d.Submit(context.Background(), []byte(l.compact), l.location)
	if err != nil {
		return answer, err
	}
	b.tally("statement " + string(answer.Decision))
	accepted := answer.Decision == reason.Accepted
	if !accepted && answer.Decision != reason.Duplicate {
		b.refused(answer.Reason)
	}
	b.truth.Require(!accepted || !l.forged, oracle.Unpermitted, "a forged statement was accepted")
	switch said := l.said.(type) {
	case statement.Intent:
		b.truth.Answered(b.position(said.Epoch, said.Generation), string(answer.Decision))
		if accepted && said.Action == statement.Install && !b.stint.State.IsActive() {
			b.stint.Enter(pairs.Waiting)
		}
	case statement.Handover:
		if accepted {
			b.truth.Followed(b.position(said.To.Epoch, 0))
		}
	case statement.Reconcile:
		if accepted {
			b.truth.Reconciled(b.position(said.Epoch, said.Generation))
		}
	}
	return answer, nil
}

func (b *board) offer(l *signedStatement) {
	switch said := l.said.(type) {
	case statement.Intent:
		intent := oracle.Intent{Position: b.position(said.Epoch, said.Generation), Approval: said.Policy.Approval, ReuseSlot: said.Policy.ReuseSlot}
		intent.NotBefore, intent.NotAfter = sinceGenesis(said.Policy.NotBefore), sinceGenesis(said.Policy.NotAfter)
		if said.Action == statement.Install {
			intent.Release, intent.Attempts = b.versionOf(said), max(said.Policy.Attempts, 1)
		}
		if said.Policy.SlotVersion == cmp.Or(b.Flashed, factory) {
			intent.Factory = factory
		}
		b.truth.Offered(intent)
	case statement.Reconcile:
		b.truth.ReconcileOffered(b.position(said.Epoch, said.Generation), b.restored)
	case statement.Grant:
		if said.Grant == statement.Approve {
			b.truth.Approved(b.position(said.Epoch, said.Generation))
		} else {
			b.truth.RetryGranted(string(said.AfterAttempt))
		}
	}
}

func (b *board) refused(why reason.Reason) {
	b.truth.Refused(oracle.Reason{Code: string(why.Code), Text: why.Text})
}
