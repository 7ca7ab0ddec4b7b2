package fleet_test

import (
	"os"
	"path/filepath"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/script"
)

func (s *site) awaitReport(args []string) {
	path := s.ts.MkAbs(filepath.Join(args[0], protocol.ReportFileName(statement.DeviceID(args[1]))))
	script.AwaitJSON(s.ts, "pawl_report."+args[2], strings.Join(args[3:], " "), func() []byte {
		content, _ := os.ReadFile(path) // It may not be there yet.
		return content
	})
}
