package devicelist

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// sumWords are what spreadsheets and reports call a sum. A row with another word is left to checkOutliers, which refuses it.
var sumWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`total totals subtotal subtotals sub-total sum count average
		summe gesamt gesamtsumme gesamtergebnis gesamtanzahl zwischensumme teilergebnis ergebnis insgesamt anzahl mittelwert
		totaux sous-total somme totale totali subtotale somma totales suma soma totaal subtotaal eindtotaal aantal
		summa totalt delsumma ialt yhteensä razem ogółem celkem součet spolu összesen ukupno toplam σύνολο jumlah
		итого итог всего сумма разом всього المجموع الإجمالي 合計 小計 総計 總計 合计 小计 总计 합계 소계 총계`) {
		words[word] = true
	}
	return words
}()

var pageMark = regexp.MustCompile(`(?i)^[- ]*((page|seite|página|pagina|strona|strana|sida|sivu|sayfa|страница|стр\.) \d+( ?/ ?\d+| \pL+ \d+)?|` +
	`第 ?\d+ ?[页頁].*|[\d/ ]+ページ)[- ]*$`)

// noteOf says why a row is surely no device, or is empty.
func noteOf(row record, id string, idColumn int) string {
	switch {
	case strings.HasPrefix(row.text, "```"):
		return "it is Markdown's fence"
	case len(row.text) >= len("---") && strings.Trim(row.text, separators+" -=_*+:") == "" && len(id) != 1:
		return "it is a ruled line"
	case strings.HasPrefix(row.text, "# ") && countFilled(row.cells) == 1:
		return "it is a comment"
	case isSerial(id):
		return ""
	}
	var sums, texts int
	hasFigure := slices.ContainsFunc(row.cells, isFigure)
	for i, cell := range row.cells {
		cell = tidy(cell)
		named, others := sumWordsIn(cell)
		switch {
		case cell == "":
		case (i == idColumn || id == "") && hasDigit(cell) && pageMark.MatchString(cell):
			return "it is a page's number"
		case isFigure(cell) && i != idColumn:
		case named > 0 && (others == 0 || !hasDigit(cell) && hasFigure):
			sums++
		default:
			texts++
		}
	}
	if sums > 0 && texts == 0 {
		return "it is a sum"
	}
	return ""
}

// isSerial reports whether an id has the usual form: one word, with a digit.
func isSerial(id string) bool {
	return hasDigit(id) && !strings.ContainsAny(id, " ") && (isASCII(id) && !strings.ContainsAny(id, ":(") || strings.Count(id, ":") > 1)
}

// sumWordsIn counts the words of a text that name a sum, and the others that are no number.
func sumWordsIn(text string) (named, others int) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(":：()*", r) }) {
		switch {
		case sumWords[word]:
			named++
		case word != "grand" && !isFigure(word):
			others++
		}
	}
	return named, others
}

// isFigure reports whether a cell is a number or a time, with at most one word after it, as in "2 devices".
func isFigure(cell string) bool {
	cell = strings.TrimSpace(cell)
	number := cell
	if at := strings.LastIndexByte(cell, ' '); at > 0 && !hasDigit(cell[at:]) {
		number = cell[:at]
	}
	return hasDigit(number) && strings.Trim(number, "0123456789 .,'%€$£+-:/") == ""
}
