package report

import (
	"encoding/xml"
	"fmt"
	"io"
)

type junitSuites struct {
	XMLName xml.Name     `xml:"testsuites"`
	Name    string       `xml:"name,attr"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a suite for each client. What is unsupported or left out is skipped.
func (r *Report) WriteJUnit(w io.Writer) error {
	all := junitSuites{Name: "klamm compat on " + r.Target}
	for _, c := range r.Clients {
		suite := junitSuite{Name: c.Name, Tests: len(c.Results), Output: c.requests() + "\n" + c.Kafka4()}
		for _, result := range c.Results {
			one := junitCase{Name: result.Scenario, Class: c.Name, Time: fmt.Sprintf("%.3f", result.Seconds)}
			switch result.Status {
			case Failed:
				suite.Failures++
				one.Failure = &junitMessage{Message: "expected " + result.Expected, Text: result.explain()}
			case Unsupported, LeftOut:
				suite.Skipped++
				one.Skipped = &junitMessage{Message: fmt.Sprintf("%s: %s", result.Status, result.Note)}
			}
			suite.Cases = append(suite.Cases, one)
		}
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}
