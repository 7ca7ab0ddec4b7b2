package cmdline

import (
	"fmt"
	"strconv"

	"pawl/internal/wire/statement"
)

// GenerationFlag is a flag that takes a generation. Unlike the stock integer
// flags it is decimal only, so that 042 cannot turn into 34.
type GenerationFlag statement.Generation

// Set implements pflag.Value.
func (g *GenerationFlag) Set(text string) error {
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil || statement.Generation(number) > statement.MaxGeneration {
		return fmt.Errorf("it must be a whole number up to %d; an exhausted counter takes a handover", statement.MaxGeneration)
	}
	*g = GenerationFlag(number)
	return nil
}

func (g *GenerationFlag) String() string { return strconv.FormatUint(uint64(*g), 10) }

// Type implements pflag.Value.
func (*GenerationFlag) Type() string { return "generation" }
