package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chart draws Ferry's lead over Asynq in each scenario that has one, on a scale of logarithms.
func (r *report) chart() []byte {
	type bar struct {
		label string
		lead  float64
	}
	var bars []bar
	for _, result := range r.Results {
		for _, c := range result.Comparisons {
			if strings.HasPrefix(c.Rival, asynqQueue.name) && c.Lead > 0 {
				bars = append(bars, bar{result.About, c.Lead})
			}
		}
	}
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Compare(b.lead, a.lead) })

	const top, row, even, decade = 56, 20, 370, 140
	x := func(lead float64) float64 { return even + decade*math.Log10(lead) }
	height := top + row*len(bars) + 12
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 840 %d" font-family="sans-serif" font-size="12" fill="#1f2937">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="22" font-size="15" font-weight="bold">How many times better Ferry does than Asynq</text>
`, height)
	for _, lead := range []float64{1, 3, 10, 30, 100} {
		svg = fmt.Appendf(svg, `<path d="M%.0f %dV%d" stroke="#d1d5db"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%[5]gx</text>`+"\n", x(lead), top-6, height-8, top-10, lead)
	}
	for i, b := range bars {
		y, from, to, colour := top+row*i, x(1), x(b.lead), "#0e7490"
		if b.lead < 1 {
			from, to, colour = to, from, "#c2410c"
		}
		svg = fmt.Appendf(svg, `<text x="16" y="%d">%s</text><rect x="%.0f" y="%d" width="%.0f" height="14" fill="%s"/><text x="%.0f" y="%[1]d">%[8]s</text>`+"\n",
			y+11, html.EscapeString(b.label), from, y, to-from, colour, to+6, times(b.lead))
	}
	return append(svg, "</svg>\n"...)
}
