<?php
// Returns once the events are durable. Every try has the same key, so they are counted once.
function send_events(array $events): void
{
    $context = stream_context_create(['http' => [
        'method' => 'POST',
        'header' => [
            'Authorization: Bearer ' . getenv('STOCKTAKE_EVENTS_TOKEN'),
            'Content-Type: application/json',
            'Idempotency-Key: ' . bin2hex(random_bytes(16)),
        ],
        'content' => json_encode($events, JSON_THROW_ON_ERROR),
        'ignore_errors' => true,
    ]]);
    $url = (getenv('STOCKTAKE_URL') ?: 'http://127.0.0.1:8080') . '/v1/events';
    for ($try = 0; $try < 5; $try++) {
        $answer = json_decode((string) @file_get_contents($url, false, $context), true);
        if (isset($answer['accepted'])) return;
        if (isset($answer['position'])) break; // A bad event will not get better.
        sleep(1);
    }
    throw new RuntimeException($answer['error'] ?? "$url does not answer.");
}

send_events([['user' => 42, 'action' => 'checkout', 'detail' => 'order 1001']]);
