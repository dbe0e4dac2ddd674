//go:build compat

package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var colours = map[harness.Kind]string{klamm: "#0f766e", kafka: "#475569", kfake: "#94a3b8", floor: "#d6d3d1"}

// chart draws a panel of bars for each headline metric, in two columns. Each panel has a scale of its own.
func (r *report) chart() []byte {
	const panelWidth, panelHeight, barsAt, longestBar, barStep, margin = 440, 112, 52, 300, 19, 20
	rows := slices.DeleteFunc(slices.Clone(r.Rows), func(row row) bool { return row.metric.chart == "" })
	width, height := 2*panelWidth+margin, (len(rows)+1)/2*panelHeight+2*margin

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#1e293b">`+"\n", width, height)
	fmt.Fprint(&svg, `<rect width="100%" height="100%" rx="8" fill="#fff"/>`+"\n")
	for i, row := range rows {
		better, longest := "less", 0.0
		if row.metric.more {
			better = "more"
		}
		for _, s := range row.Brokers {
			longest = max(longest, s.Median)
		}
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)">`+"\n", margin+i%2*panelWidth, margin+i/2*panelHeight)
		fmt.Fprintf(&svg, `<text y="12"><tspan font-weight="bold">%s</tspan> (%s, %s is better)</text>`+"\n",
			html.EscapeString(row.metric.chart), html.EscapeString(row.Unit), better)
		y := 22
		for _, kind := range brokers {
			if s := row.Brokers[kind]; s.Median > 0 {
				length := max(1, int(s.Median/longest*longestBar))
				fmt.Fprintf(&svg, `<text y="%d">%s</text><rect x="%d" y="%d" width="%d" height="15" rx="2" fill="%s"/><text x="%d" y="%[1]d">%[8]s</text>`+"\n",
					y+12, titles[kind], barsAt, y, length, colours[kind], barsAt+length+6, figure(s.Median))
				y += barStep
			}
		}
		svg.WriteString("</g>\n")
	}
	fmt.Fprintf(&svg, `<text x="%d" y="%d" fill="#64748b">Medians on %s</text>`+"\n</svg>\n", margin, height-12, html.EscapeString(r.Machine))
	return svg.Bytes()
}
