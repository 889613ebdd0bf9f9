"""Small tables for `init`, and short views of the graphs that come of them."""


def table(header, row, size=60):
    return "\n".join([*filter(None, [header]), *map(row, range(size))]) + "\n"


GENRES = ("drama", "comedy", "horror")
FILMS = table(
    "id,title,score,land,genre",
    lambda i: f"{i},Café {i},{i / 4 + 0.1:.2f},{('fr', 'us')[i % 2]},{GENRES[i % 3]}",
)
CAST = table("film_id,actor,minutes", lambda i: f"{i // 3},p{i % 25},{i % 7 + 1}", 180)
RATINGS = table(
    "userId,movieId,rating,timestamp", lambda i: f"{i % 10},{i % 23},{i % 5 + 1},{10**9 + i}", 200
)


def sizes(data):
    return {name: len(nodes) for name, nodes in data.graph.nodes.items()}


def joins(data):
    return {name: (r.source, r.target) for name, r in data.graph.relations.items()}
