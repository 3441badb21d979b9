#!/bin/sh
# Verifiers differ, and a later one may refuse what an earlier one takes.
pitviper record --native --kernel --tasks --memory -o largest.pvp -- python3.11 -S -c pass
