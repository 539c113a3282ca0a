import { chromium } from 'playwright-core';
import { findTool } from './tools.mjs';

export const CHROMIUM = findTool('CHROMIUM', ['chromium', 'chromium-browser', 'google-chrome']);

export function launchBrowser() {
  return chromium.launch({ executablePath: CHROMIUM.path, args: ['--disable-gpu', '--disable-quic'] });
}
