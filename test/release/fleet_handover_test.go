package release_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// listenAfterHandover lets each device follow the fleet into its new epoch, and returns
// what it is told. The epoch and its key are random, so this is the meaning and not the bytes.
func listenAfterHandover(s *server, all clients) answers {
	got := answers{}
	epoch := decode[statement.Domain](s.t, s.get("/api/v1/overview").body).Epoch
	for _, name := range slices.Sorted(maps.Keys(all.Devices)) {
		device := all.Devices[name]
		p := &puppet{server: s, authorization: device.Authorization, Report: *decode[protocol.CheckIn](s.t, device.Full).Report}
		if answer := p.post(protocol.CheckInPath, device.Idle); answer.status >= http.StatusBadRequest {
			got[name] = fmt.Sprintf("refused: %d %s\n", answer.status, decode[protocol.Problem](s.t, answer.body).Code)
			continue
		}
		random := []string{string(epoch), "NEW-EPOCH"}
		for _, signed := range p.hear() {
			said, err := signed.Decode()
			rigtest.Must(s.t, err)
			meaning := string(signed.Payload)
			switch said := said.(type) {
			case statement.Handover:
				meaning = fmt.Sprintf("from %s to %s", said.From, said.To.Domain)
			case statement.Intent:
				random = append(random, string(signed.Digest()), fmt.Sprint("DIGEST-OF-", said.Generation))
			}
			got[name] += fmt.Sprintln(signed.Kind, strings.NewReplacer(random...).Replace(meaning))
		}
	}
	return got
}
