package cmdline

import (
	"io"
	"os"

	"pawl/internal/wire/statement"
)

// ReadStatement reads a file, or standard input for "-". It stops just past the
// size limit, so that a bundle given by mistake is refused at once.
func ReadStatement(path string) ([]byte, error) {
	source := os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, statement.MaxFileBytes+1))
}
