package sim

import (
	"pawl/internal/device/effect"
	"pawl/test/sim/scenario"
)

// What lies between a board and a service: a cache, which keeps each 404 by
// its URL and does not say so, or a portal, which answers everything.

var (
	found    = effect.Reply{Status: 200, Answer: effect.Answer{Outcome: effect.OutcomeDone, Receipt: "ok", Form: "200 application/json"}}
	notFound = effect.Reply{Status: 404, Answer: effect.Answer{Outcome: effect.OutcomeAbsent, Detail: "status 404", Form: "404 application/json"}}
	webPage  = effect.Reply{Status: 200, Page: true, Answer: effect.Answer{Outcome: effect.OutcomeDone, Form: "200 text/html"}}
)

// inquire has the shipped code query a service, and checks what it concludes.
func (c *caller) inquire(k kind, key string, trouble scenario.Trouble) effect.Answer {
	b := c.board
	known := b.remembers(k, key)
	ask := func(question effect.Question) effect.Reply {
		switch {
		case question == effect.AsWritten && b.cachedAbsent[key]:
			b.count("cached 404")
			return notFound
		case question != effect.Decoy && known:
			return found
		case question == effect.AsWritten:
			b.cachedAbsent[key] = b.Cache
		}
		return notFound
	}
	switch trouble {
	case scenario.Portal:
		ask = portal(webPage)
	case scenario.CatchAll:
		ask = portal(found)
	default:
	}
	answer := effect.Inquire(ask)
	b.truth.Believed(b.truth.Deed(key), string(answer.Outcome), known)
	return answer
}

// postToPortal is a dispatch that a portal answers, and that the service never sees.
func (c *caller) postToPortal(key string) effect.Answer {
	answer := effect.BelieveDispatch(webPage, portal(webPage))
	c.board.truth.Believed(c.board.truth.Deed(key), string(answer.Outcome), false)
	return answer
}

func portal(reply effect.Reply) func(effect.Question) effect.Reply {
	return func(effect.Question) effect.Reply { return reply }
}
