package console_test

import (
	"fmt"
	"net/http"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

func assumptionAndRedo(v visit) {
	p := v.fleet.Puppet("gw-1", nil)
	p.Ledger = &protocol.LedgerDetail{Past: &protocol.Past{}, Finished: []protocol.FinishedEffect{{Key: "0123456789", Name: "calibrate", Dispatch: 1}}}
	p.Sync()
	v.open("/queue")
	v.Follow("Assumptions")
	v.Fill("Effect", "register")
	v.Fill("Selector", "all")
	v.Click("It happened")
	v.Fill("How do you know?", "the old hook did it")
	v.Attach("Only these devices", "sold.txt", []byte("gw-1\nTotal: 1\n"))
	v.Follow("Sign the assumption")
	v.See("main", "Skipped 1 row of the file: line 2, “Total: 1”", "register is done", "The old hook did it")
	v.checkLegible("assumptions")
	assumed, _ := p.Sync().Told[0].(statement.Assumptions)
	same(v, "what the device assumes", fmt.Sprint(assumed.Assume), "[{1 register done admin the old hook did it}]")
	v.Click("Withdraw…")
	v.Follow("Withdraw")
	v.See("main", "No assumption stands")

	v.open("/devices/show?id=gw-1")
	v.Follow("Finished effects")
	v.checkLegible("finished effects")
	v.Click("calibrate")
	v.Fill("Why must it happen again?", "a new valve")
	v.Follow("Do it again")
	v.See("main", "admin has ordered it done again")
	same(v, "the same redo again", v.post(`{do: "redo", key: "0123456789", reason: "again", `+formToken+`}`), http.StatusConflict)
	redo, _ := p.Sync().Told[1].(statement.Redo)
	same(v, "the redo", redo.Key+"/"+redo.Reason, "0123456789/a new valve")
}
