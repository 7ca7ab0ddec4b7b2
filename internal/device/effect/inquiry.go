package effect

import "time"

// A service is reached through caches, proxies and portals, and any of them may
// answer in its place. This file decides which replies can be the service's own.

// Question is one way to spell a query's URL.
type Question string

// The questions of an inquiry.
const (
	// AsWritten is the plan's URL. Pawl has asked it before, so a cache may know it.
	AsWritten Question = "as written"
	// WithNonce adds a random parameter, which makes a URL that no cache has seen.
	WithNonce Question = "with a nonce"
	// Reencoded is as new to a cache, for a service that refuses parameters: it has
	// random characters of the path percent-encoded.
	Reencoded Question = "re-encoded"
	// Decoy asks about something that nobody has sent.
	Decoy Question = "decoy"
)

// Reply is how one HTTP request ended, before it is known who gave it.
type Reply struct {
	Answer
	// Status is zero if nothing came.
	Status int
	// Cached is set if the reply says that it comes from a cache.
	Cached bool
	// Page is set if the body is a web page, and SignIn if that asks for a password.
	Page, SignIn bool
	// OtherRoute is set for a decoy that had to change the route, for lack of a key
	// or a device's id in the URL.
	OtherRoute bool
}

// rejected reports whether the request itself was at fault, as opposed to its time.
func (r Reply) rejected() bool {
	const notFound, timeout, tooMany = 404, 408, 429
	return r.Status/100 == 4 && r.Status != notFound && r.Status != timeout && r.Status != tooMany
}

// denied reports whether the request was rejected for who sent it.
func (r Reply) denied() bool {
	const unauthorized, forbidden, proxyLogin = 401, 403, 407
	return r.Status == unauthorized || r.Status == forbidden || r.Status == proxyLogin
}

// disbelieved is what an answer amounts to if it may be another's.
func (a Answer) disbelieved(why string) Answer {
	return Answer{Outcome: OutcomeUnknown, Detail: a.Detail + ", but " + why, RetryAfter: a.RetryAfter}
}

// answer takes the reply at its word, unless it gives itself away.
func (r Reply) answer() Answer {
	switch {
	case r.Outcome == OutcomeUnknown:
		return r.Answer
	case r.Cached:
		return r.disbelieved("from a cache")
	case r.Outcome == OutcomeDone && r.SignIn:
		return r.disbelieved("with a sign-in page")
	}
	return r.Answer
}

// Inquire finds out whether a service has done an effect, in up to five requests.
//
// It begins with a URL that no cache has seen. Before it believes "absent" it also
// asks the URL as written, which is the only one that a service must understand.
// Before it believes "done" it asks about a decoy, which must not be done too.
func Inquire(ask func(Question) Reply) Answer {
	reply := ask(WithNonce)
	if reply.rejected() {
		reply = ask(Reencoded)
	}
	// If a decoy is denied too, the cause is the credentials and not the spelling.
	// The URL as written could then be answered only by a cache.
	onlyAsWritten := reply.rejected()
	if reply.denied() {
		onlyAsWritten = ask(Decoy).Outcome != OutcomeUnknown
	}
	if fresh := reply.answer(); onlyAsWritten || fresh.Outcome == OutcomeAbsent {
		reply = ask(AsWritten)
		if fresh.Outcome == OutcomeAbsent && reply.Outcome == OutcomeAbsent {
			return bothAbsent(fresh, reply)
		}
	}
	if answer := reply.answer(); answer.Outcome != OutcomeDone {
		return answer
	}
	return checkAgainstDecoy(reply, ask(Decoy))
}

// bothAbsent joins two replies into one answer, which keeps what speaks against either.
func bothAbsent(fresh Answer, asWritten Reply) Answer {
	// A cache that ignores parameters has just learnt the second reply from the first.
	fresh.PartlyCached = asWritten.Cached
	if asWritten.Form != fresh.Form {
		fresh.Form += " and " + asWritten.Form
	}
	return fresh
}

// BelieveDispatch is what the reply to a dispatch proves. A portal answers it with
// a web page, but so may a service, which then does not have one at every URL.
func BelieveDispatch(reply Reply, ask func(Question) Reply) Answer {
	answer := reply.answer()
	if answer.Outcome != OutcomeDone || !reply.Page {
		return answer
	}
	return checkAgainstDecoy(reply, ask(Decoy))
}

// checkAgainstDecoy believes a reply that says done if the decoy's tells the two apart.
func checkAgainstDecoy(reply, decoy Reply) Answer {
	// Beside its API, a host may well have a web site that answers every route.
	otherSite := decoy.OtherRoute && decoy.Form != reply.Form
	switch {
	case decoy.Outcome == OutcomeAbsent, decoy.rejected():
		return reply.Answer
	case decoy.Status/100 == 3 && !reply.Page, decoy.Outcome == OutcomeDone && otherSite:
		return reply.Answer
	case decoy.Outcome == OutcomeDone:
		answer := reply.disbelieved("so is the answer about something that was never sent")
		answer.CatchAll, answer.Form = true, decoy.Form
		return answer
	}
	reply.RetryAfter = decoy.RetryAfter
	return reply.disbelieved("the request that checks who answered failed: " + decoy.Detail)
}

// Believed is a query's answer in the light of the record. "Absent" takes more to be
// believed once the effect may have happened, since it then leads to a repeat.
func (r Record) Believed(queried Answer) Answer {
	switch {
	case r.State == Planned || queried.Outcome != OutcomeAbsent:
		return queried
	case queried.PartlyCached:
		return queried.disbelieved("from a cache")
	case r.AbsentForm != "" && queried.Form != "" && queried.Form != r.AbsentForm:
		// So looks a proxy that says "not found" while the service is down.
		return queried.disbelieved("not in the form in which the target gave it before")
	}
	return queried
}

// InquiryLimit bounds all requests of a query together, or is zero. One that relies
// on the target's memory of a dispatch must be over before that memory may be.
func (r Record) InquiryLimit(q Request, at Moment) time.Duration {
	if r.Doubt == nil || r.whyUnreliable(q, at) != "" {
		return 0
	}
	contract := r.Doubt.Contract.intersect(q.Contract)
	if contract.LifetimeMillis == 0 {
		return 0
	}
	left, _ := r.timeLeft(contract, at.Now)
	return left
}
